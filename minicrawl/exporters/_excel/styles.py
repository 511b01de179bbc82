"""How the cells of an old workbook look, as the properties of XlsxWriter's formats."""

from __future__ import annotations

import colorsys
from typing import Any
from zipfile import ZipFile

from lxml import etree

Style = dict[str, Any]

_THEME = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink")
_BASIC_COLOURS = ("000000", "FFFFFF", "FF0000", "00FF00", "0000FF", "FFFF00", "FF00FF", "00FFFF")
_AUTOMATIC = 64  # Indexes from here on stand for the system's colours.
_FONT_FLAGS = {"b": "bold", "i": "italic", "strike": "font_strikeout"}
_UNDERLINES = {"single": 1, "double": 2, "singleAccounting": 33, "doubleAccounting": 34}
_SCRIPTS = {"superscript": 1, "subscript": 2}
_BORDERS = [  # in the order of XlsxWriter's numbers
    *("none", "thin", "medium", "dashed", "dotted", "thick", "double", "hair", "mediumDashed"),
    *("dashDot", "mediumDashDot", "dashDotDot", "mediumDashDotDot", "slantDashDot"),
]
_ACROSS = [
    "general",
    "left",
    "center",
    "right",
    "fill",
    "justify",
    "centerContinuous",
    "distributed",
]
_DOWN = ["", "top", "center", "bottom", "justify", "distributed"]
_TRUE = ("1", "true")


class Styles:
    def __init__(self, archive: ZipFile) -> None:
        self._root = _parsed(archive, "xl/styles.xml")
        scheme = _parsed(archive, "xl/theme/theme1.xml").iterfind(".//{*}clrScheme/*/*")
        self._theme = {
            etree.QName(each.getparent()).localname: each.get("lastClr") or each.get("val")
            for each in scheme
        }
        self._known: dict[int, Style] = {}

    def __getitem__(self, number: int) -> Style:
        """Raises a LookupError that names what cannot be written again."""
        if number not in self._known:
            self._known[number] = self._read(self._entry("cellXfs", number))
        return self._known[number]

    def _read(self, style: Any) -> Style:
        # By number where it has no code: those follow the language of whoever opens the file.
        number = int(style.get("numFmtId", 0))
        coded = self._root.find(f"{{*}}numFmts/*[@numFmtId='{number}']")
        return {
            "num_format": number if coded is None else coded.get("formatCode"),
            "quote_prefix": style.get("quotePrefix") in _TRUE,
            **self._font(self._entry("fonts", style.get("fontId", 0))),
            **self._fill(self._entry("fills", style.get("fillId", 0))),
            **self._border(self._entry("borders", style.get("borderId", 0))),
            **_alignment(style.find("{*}alignment")),
        }

    def _entry(self, table: str, number: int | str) -> Any:
        found = self._root.find(f"{{*}}{table}/*[{int(number) + 1}]")
        return etree.Element("none") if found is None else found

    def _font(self, font: Any) -> Style:
        stated = {etree.QName(each).localname: each.get("val") for each in font}
        return {
            **{name: stated.get(tag, "0") in (None, *_TRUE) for tag, name in _FONT_FLAGS.items()},
            "underline": _UNDERLINES.get(stated.get("u", "none") or "single", 0),
            "font_script": _SCRIPTS.get(stated.get("vertAlign", ""), 0),
            "font_name": stated.get("name") or "Calibri",
            "font_size": float(stated.get("sz") or 11),
            **self._colour("font_color", font.find("{*}color")),
        }

    def _fill(self, fill: Any) -> Style:
        kind = fill[0].get("patternType", "none") if len(fill) else "none"
        if kind not in ("none", "solid") or fill.find("{*}gradientFill") is not None:
            raise LookupError("a pattern or a gradient")
        return self._colour("bg_color", fill.find("*/{*}fgColor")) if kind == "solid" else {}

    def _border(self, border: Any) -> Style:
        style: Style = {}
        for side in ("left", "right", "top", "bottom"):
            for line in border.iterfind(f"{{*}}{side}[@style]"):
                style[side] = _BORDERS.index(line.get("style"))
                style |= self._colour(f"{side}_color", line.find("{*}color"))
        return style

    def _colour(self, name: str, colour: Any) -> Style:
        """The new file has another theme, so each colour is spelt out."""
        stated = {} if colour is None else dict(colour.attrib)
        index = int(stated.get("indexed", _AUTOMATIC))
        digits = None
        if "rgb" in stated:
            digits = stated["rgb"][-6:]
        elif "theme" in stated:
            digits = self._theme.get(_THEME[int(stated["theme"])])
        elif index < 2 * len(_BASIC_COLOURS):
            digits = _BASIC_COLOURS[index % len(_BASIC_COLOURS)]
        elif index < _AUTOMATIC:
            raise LookupError("a colour of Excel 2003's palette")
        return {name: _tinted(digits, float(stated.get("tint", 0)))} if digits else {}


def _alignment(alignment: Any) -> Style:
    if alignment is None:
        return {}
    return {
        "text_h_align": _ACROSS.index(alignment.get("horizontal", "general")),
        "text_v_align": _DOWN.index(alignment.get("vertical", "")),
        "text_wrap": alignment.get("wrapText") in _TRUE,
        "indent": int(alignment.get("indent", 0)),
    }


def _tinted(digits: str, tint: float) -> str:
    """A tint moves the lightness towards white or, below zero, towards black."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(n / 255 for n in bytes.fromhex(digits)))
    lightness += tint * (lightness if tint < 0 else 1 - lightness)
    return (
        f"#{bytes(round(n * 255) for n in colorsys.hls_to_rgb(hue, lightness, saturation)).hex()}"
    )


def _parsed(archive: ZipFile, name: str) -> Any:
    if name not in archive.namelist():
        return etree.Element("none")
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(archive.read(name), parser)
