"""Pictures in observations."""

import base64
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.model.episode import Media
from cube_tui.render.lines import Line, line

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 40_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")  # Pillow hands some others to outside programs


def decode(media: Media) -> "Image":
    """Raises ValueError if it is no picture that can be shown."""
    from PIL import Image

    try:
        image = Image.open(io.BytesIO(base64.b64decode(media.base64)), formats=_FORMATS)
        if image.width * image.height <= MOST_PIXELS:
            image.load()
            return image
    except Image.DecompressionBombError:
        pass
    except Exception:  # Pillow's decoders raise many kinds for a damaged file
        raise ValueError("it is not a whole PNG, JPEG, GIF or WebP") from None
    raise ValueError(f"it is over {MOST_PIXELS:,} pixels")


def media_lines(media: Media, columns: int, rows: int, indent: str = "  ") -> Iterator[Line]:
    """Half-block cells work in any colour terminal, tmux included. With no rows, only the caption."""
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
    """Shows a picture on the whole terminal: as Sixel or Kitty graphics where it has them, else as cells."""
    from rich.console import Console
    from textual_image.renderable import Image as BestImage  # asks the terminal, so it needs it to itself

    console = Console()
    console.clear()
    console.print(BestImage(path, width="auto", height="auto"), height=console.height - 2)
    console.input("Enter goes back ")
