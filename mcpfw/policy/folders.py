"""Whether a path lies in a folder, however a server reads it.

A path is read twice. The exact reading only splits at slashes. The loose reading does all that some server might: it
decodes, folds case and Unicode, splits at backslashes, and trims the names. A real server does some of these steps. So
the answer is known if both readings go up at the same places, and then agree.
"""

import re
import string
from urllib.parse import unquote

from mcpfw.policy.patterns import MAX_DECODINGS
from mcpfw.policy.unicode import fold, normalized

MAX_PATH_LENGTH = 4096

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_BLANKS = " \u1680\u2028\u2029\"'"  # some servers trim quotes too; NFKC turns the other spaces into plain ones
# Control characters, and the encodings of `.` and `/` that only lenient decoders take.
_UNREADABLE = re.compile(r"[\0-\x1f\x7f-\x9f]|%c[01]%|%[ef]0%80|%u00", re.IGNORECASE)
# A network share, a device, or a drive behind a slash.
_OTHER_ROOT = re.compile(r"/(?:/|\?\??/|[a-z][:|])")
# The root, a home folder, a drive, a URL's scheme or a variable.
_NOT_RELATIVE = re.compile(r"[/~]|[a-z0-9+.-]*+:|[a-z]\||\$\{|\$\w++(?:/|\Z)|%\w++%")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *+(?:\.|\Z)")
_SHORT_NAME = re.compile(r"~\d")


def path_inside(path: str, folder: str, base: str | None = None) -> bool:
    """Whether `path` is `folder` or lies below it. A relative path starts at `base`.

    Raises `ValueError` if that depends on the server. The reason never quotes the path.
    """
    if max(len(path), len(folder), len(base or "")) > MAX_PATH_LENGTH:
        raise ValueError(f"the path has more than {MAX_PATH_LENGTH} characters")
    if base is not None and not _is_absolute(path):
        path = _joined(base, path)
    target, parent = FullPath(path), FullPath(folder)
    if target.on_windows != parent.on_windows:
        raise ValueError("only one of the path and the folder has a drive")
    if _starts_with(target.names, parent.names):
        if not all(_starts_with(left, parent.names) or _starts_with(parent.names, left) for left in target.left):
            raise ValueError("the path comes back from another folder, which may be a link")
        return True
    if _starts_with(target.loose_names, parent.loose_names):
        raise ValueError("the path spells the folder in another way")
    if target.on_windows and _SHORT_NAME.search(path + folder):
        raise ValueError("the path may have a short name of the folder")
    return False


class FullPath:
    """An absolute path as a list of names, with `..` resolved. On Windows, the first name is the drive."""

    def __init__(self, text: str) -> None:
        """Raises `ValueError` if it is relative, or if servers would resolve it in different ways."""
        if not _is_absolute(text):
            raise ValueError("the path is not absolute")
        self.on_windows = text[0] != "/"
        if self.on_windows:
            text = text.replace("\\", "/").translate(_LOWER_ASCII)
        loose = _loosely(text)
        if _OTHER_ROOT.match(loose):
            raise ValueError("the path may name a network share or a device")
        names, loose_names = text.split("/"), loose.split("/")
        if ".." in loose and any(map(_may_go_up, loose_names)) and not _same_steps(names, loose_names):
            raise ValueError("servers disagree on where a .. in the path leads")

        self.names: list[str] = names[:1]
        self.left: list[list[str]] = []  # the folders that a run of `..` started from
        descending = False
        for name in names[1:]:
            if name == "..":
                if descending:
                    self.left.append(self.names.copy())
                del self.names[max(1, len(self.names) - 1) :]
                descending = False
            elif name not in ("", "."):
                self.names.append(name)
                descending = True

        resolved = _loosely("/".join(self.names)) if ".." in names else loose
        self.loose_names = [name for name in map(_trimmed, resolved.split("/")) if name]
        if self.on_windows and any(map(_WINDOWS_DEVICE.match, self.loose_names)):
            raise ValueError("the path names a Windows device")


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or _DRIVE.match(path) is not None


def _joined(base: str, path: str) -> str:
    if not _is_absolute(base):
        raise ValueError("the base is not absolute")
    if _NOT_RELATIVE.match(_loosely(path).lstrip(_BLANKS)):
        raise ValueError("some servers would not take the path for a relative one")
    return f"{base.removesuffix('/')}/{path}"


def _loosely(text: str) -> str:
    longest = 2 * len(text) + 32  # NFKC can turn one character into 18, and so multiply the work
    for _ in range(MAX_DECODINGS + 1):
        text = normalized(text, "NFKC")
        if len(text) > longest:
            raise ValueError("the path grows too much when it is normalised")
        text = fold(text)
        if _UNREADABLE.search(text):
            raise ValueError("the path has a control character, or an invalid encoding")
        if (decoded := unquote(text)) == text:
            return text.replace("\\", "/")
        text = decoded
    raise ValueError("the path is encoded too many times")


def _trimmed(name: str) -> str:
    """Without a Windows stream, blanks around it, and dots at its end."""
    return name.partition(":")[0].lstrip(_BLANKS).rstrip(_BLANKS + ".")


def _may_go_up(loose_name: str) -> bool:
    return ".." in loose_name and loose_name != "..." and not _trimmed(loose_name)


def _same_steps(names: list[str], loose_names: list[str]) -> bool:
    """Whether each name goes down, goes up or stays, in both readings alike."""
    return len(names) == len(loose_names) and all(
        name in ("", ".", "..") or _trimmed(loose) for name, loose in zip(names, loose_names, strict=True)
    )


def _starts_with(names: list[str], first: list[str]) -> bool:
    return names[: len(first)] == first
