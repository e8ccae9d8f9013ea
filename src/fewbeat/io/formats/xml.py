"""XML files, told apart by their root element and read without entities."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from fewbeat.core.errors import FewbeatError
from fewbeat.io.formats import aecg, vendor
from fewbeat.io.source import Source, check_channel_count


def open_file(path: Path) -> Source:
    try:
        root: Element = fromstring(_text(path.read_bytes()))
    except DefusedXmlException:
        raise FewbeatError("declares XML entities, which fewbeat never expands. Export it again.") from None
    except ParseError as error:
        raise FewbeatError(f"is damaged XML (line {error.position[0]}). Copy or export it again.") from None
    match root.tag.rpartition("}")[2]:
        case "AnnotatedECG":
            return aecg.from_document(root)
        case "RestingECG":
            return vendor.open_muse(path)
        case "restingecgdata":
            for name in ("numberchannelsallocated", "numberchannelsvalid"):  # ecgdatakit takes them on trust
                check_channel_count(int(float(root.findtext(f".//{{*}}{name}", "").strip() or 0)))
            return vendor.open_sierra(path)
    raise FewbeatError("is XML, but not HL7 aECG, GE MUSE or Philips Sierra. Export it as one of those.")


def _text(content: bytes) -> bytes | str:
    """The parser knows few encodings, and stops at a name in another one. Only UTF-16 is left to it."""
    if b"\0" in content[:100]:
        return content
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", content, re.IGNORECASE)
    try:
        return content.decode(declared[1].decode() if declared else "utf-8-sig", "replace").strip("\0 \t\r\n")
    except LookupError:
        return content.decode("latin-1").strip()
