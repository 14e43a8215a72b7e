"""This module shows the pictures in observations."""

import base64
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.model.episode import Media
from cube_tui.render.lines import Line, line

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 40_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # Pillow hands some others to outside programs.


def decode(media: Media) -> "Image":
    """Return the picture, or raise ValueError if it is none that can be shown."""
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(base64.b64decode(media.base64)), formats=_FORMATS)
        if image.width * image.height <= MAX_PIXELS:
            image.load()
            return image
    except Image.DecompressionBombError:
        pass
    except Exception:  # Pillow's decoders raise many kinds for a damaged file.
        raise ValueError("it is not a whole PNG, JPEG, GIF or WebP") from None
    raise ValueError(f"it is over {MAX_PIXELS:,} pixels")


def media_lines(media: Media, columns: int, rows: int, indent: str = "  ") -> Iterator[Line]:
    """Yield a caption and, if `rows` is not 0, the picture.

    Its half-block cells work in any colour terminal, tmux included.
    """
    caption = f"{indent}[{media.kind}{f' {media.name}' if media.name else ''}"
    if not media.base64:
        yield line(
            (f"{caption}: {'not in the recording' if media.kind == 'image' else 'cannot be played here'}]", "muted")
        )
        return
    try:
        image = decode(media)
    except ValueError as error:
        yield line((f"{caption}: {error}]", "warning"))
        return
    yield line((f"{caption}, {image.width}×{image.height}]", "muted"))
    if rows:
        from rich_pixels import HalfcellRenderer

        image = image.convert("RGB")
        image.thumbnail((max(1, columns - 2), rows * 2))
        spans = [(indent, "")]
        for segment in HalfcellRenderer().render(image, (image.width, image.height + image.height % 2)):
            if segment.text == "\n":
                yield Line(spans)
                spans = [(indent, "")]
            else:
                spans.append((segment.text, f"={segment.style or ''}"))


def main(path: str) -> None:
    """Show a picture on the whole terminal, as Sixel or Kitty graphics where it has them, and otherwise as cells."""
    from rich.console import Console
    from textual_image.renderable import Image as BestImage  # It queries the terminal, and needs it to itself.

    console = Console()
    console.clear()
    console.print(BestImage(path, width="auto", height="auto"), height=console.height - 2)
    console.input("Enter goes back ")
