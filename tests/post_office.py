"""Writes the cube of `cubes/post_cube.py`, with the mistakes that a test adds."""

from pathlib import Path

SOURCE = (Path(__file__).parent / "cubes" / "post_cube.py").read_text()


def post_cube(code=""):
    Path("post").mkdir(exist_ok=True)
    Path("post/__init__.py").touch()
    Path("post/debug.py").write_text(f"{SOURCE}\n\n{code}\n")
    return "post.debug"


def line_of(text):
    return next(n for n, line in enumerate(Path("post/debug.py").read_text().split("\n"), 1) if text in line)


def by_id(suite):
    return {episode["id"]: episode for episode in suite["episodes"]}


def stored(home):
    """Every byte that was recorded."""
    import gzip

    files = [path for path in home.rglob("*") if path.is_file()]
    return b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)
