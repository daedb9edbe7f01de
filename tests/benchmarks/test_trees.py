from benchmarks.trees import OURS, verdict


def test_a_row_needs_the_speed_against_the_fastest_peer_and_a_like_loss():
    peers = {"quick": (2.0, 0.48), "scikit-learn": (9.0, 0.50), "slower": (20.0, 0.51)}
    assert verdict({OURS: (1.0, 0.505), **peers}, 2) == "2.0x, loss x1.010: 2x is met"
    assert "MISSED" in verdict({OURS: (1.1, 0.505), **peers}, 2)
    assert "MISSED" in verdict({OURS: (0.1, 0.515), **peers}, 2)
