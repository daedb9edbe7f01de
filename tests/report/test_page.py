from base64 import b64decode

from riskbound._report.page import _environment, inline_image
from riskbound.plots._style import new_axes


def test_values_are_escaped():
    source = '{% extends "base.html" %}{% block content %}{{ name }}{% endblock %}'
    page = _environment("riskbound._report").from_string(source).render(name="<script>", version=1)
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_inline_image_is_a_png():
    header, _, content = inline_image(new_axes()).partition(",")
    assert header == "data:image/png;base64"
    assert b64decode(content).startswith(b"\x89PNG")
