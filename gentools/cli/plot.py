"""`gentools plot`."""

from pathlib import Path

from gentools.viz import plot_runs


def run(runs: list[Path], out: Path | None = None) -> None:
    out = out or runs[0] / "curves.png"
    if out.suffix.lower() != ".png":
        raise ValueError(f"cannot write {out}; end --out with .png")
    plot_runs(*runs).save(out)
    print(f"Wrote {out}")
