"""Run the tutorial, and renew its printed output, its pictures and the picture of the report."""

import io
import os
import re
import shutil
import subprocess
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import riskbound
from riskbound._report.model_figures import draw
from riskbound.plots._export import picture

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"(```python\n(.*?)```\n\n```text\n).*?```", re.S)
PICTURES = {
    "precision": ("churn", "precision_recall"),
    "widths": ("prices", "widths"),
    "coverage": ("prices", "coverage"),
}
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --window-size=1040,1130"
)


def run_tutorial() -> dict:
    """Put what each example prints below it, and return the examples' variables."""
    page, names = DOCS / "tutorial.md", {}

    def with_output(example: re.Match) -> str:
        with redirect_stdout(io.StringIO()) as printed:
            exec(example[2], names)
        return f"{example[1]}{printed.getvalue()}```"

    page.write_text(EXAMPLE.sub(with_output, page.read_text("utf-8")), "utf-8")
    return names


def save_small(png: bytes, name: str) -> None:
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(DOCS / "images" / name, optimize=True)


def screenshot(page: Path, chromium: str) -> bytes:
    flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={page.parent / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    shot = page.with_suffix(".png")
    command = [chromium, *flags, f"--screenshot={shot}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)
    return shot.read_bytes()


def main() -> None:
    names = run_tutorial()
    for name, (model, figure) in PICTURES.items():
        contents = names[model]._contents
        axes = draw(contents.summary, contents.details)[figure]
        save_small(picture(axes), f"tutorial-{name}.png")
    if (chromium := shutil.which("chromium")) is None:
        raise SystemExit("The picture of the report needs chromium on the PATH.")
    names["customers"].write_csv("customers.csv")
    model = riskbound.fit("customers.csv", target="churn", positive="leavers", precision=0.8)
    model.report(page := Path("report.html").resolve())
    save_small(screenshot(page, chromium), "report.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()
