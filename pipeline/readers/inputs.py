"""From the paths that a user typed to files: folders and zip archives give the files that they hold."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from caifeng import CaifengError
from caifeng.pipeline.readers import limits
from caifeng.pipeline.readers.files import COMPRESSED, File, log, shown, shown_path
from caifeng.pipeline.storage.layout import FILE, MARKER, OWNED, VERDICTS

READABLE = re.compile(
    r"(?!~\$|(readme|licen[cs]e)(?![a-z])|(manifest|dataset_dict|dataset_infos?)\.json$|cache-\w+\.arrow$)"
    r".*(\.(csv|tsv|tab|json|jsonl|ndjson|txt|parquet|pq|arrow|feather|xlsx|xlsm|xls|db|sqlite3?|xml|epub|zip"
    rf"|md|markdown)|[._-](post|response|src|tgt)){COMPRESSED}",
    re.IGNORECASE,
)
HIDDEN_FOLDERS = (".", "__")
# Zip files that are one document, by a member that only they have.
DOCUMENTS = {
    "META-INF/container.xml": "epub",
    "word/document.xml": "word",
    "[Content_Types].xml": "excel",
    "xl/workbook.xml": "excel",
    "mimetype": "excel",
}
UTF8_NAME = 0x800  # a flag of a zip member
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)


def open_files(paths: Iterable[Path], encoding: str | None) -> Iterator[File]:
    """Each file in turn. One in a folder or an archive is stored under the typed name and a number."""
    for path in map(Path, paths):
        if path.is_dir():
            typed = Path(os.path.abspath(path)).name  # noqa: PTH100 (a link keeps the name that was typed)
            inner = _files_in_folder(path, typed, encoding)
        else:
            typed = "stdin" if str(path) == "-" else path.name
            file = File(path, typed, encoding)
            if zip_format(file) != "zip":
                yield file
                continue
            inner = _files_in_zip(file, encoding)
        for number, file in enumerate(inner, 1):
            file.source = shown_path(typed)
            file.origin = f"{file.source}/{number}"
            yield file


@contextmanager
def open_zip(file: File) -> Iterator[zipfile.ZipFile]:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except ZIP_ERRORS as error:
        raise CaifengError(
            f"{file.name} is a damaged or locked zip file ({shown(str(error))[:100]}). "
            "Copy it again, or unpack it yourself."
        ) from None


def zip_format(file: File) -> str | None:
    """`zip` for an archive, the document's format for other zip files, and else None."""
    if not file.magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None
    if file.suffix in (".xlsx", ".xlsm"):
        return "excel"
    with open_zip(file) as archive:
        names = set(archive.namelist())
    return next((format for member, format in DOCUMENTS.items() if member in names), "zip")


def _files_in_folder(folder: Path, typed: str, encoding: str | None) -> Iterator[File]:
    for name in _readable(shown_path(folder), *_list_folder(folder)):
        file = File(folder / name, f"{typed}/{name}", encoding)
        yield from _files_in_zip(file, encoding) if zip_format(file) == "zip" else [file]


def _list_folder(folder: Path) -> tuple[list[PurePosixPath], list[str]]:
    """The files under a folder, and the names of what is empty, hidden or no plain file."""

    def refuse(error: OSError) -> None:
        raise CaifengError(f"{shown_path(error.filename)} cannot be read: {error.strerror}.")

    found: list[PurePosixPath] = []
    passed: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        # A project is not its own input.
        own = {MARKER, VERDICTS, *OWNED} if {MARKER, FILE} <= set(names) else set()
        closed = {
            name for name in folders if name.startswith(HIDDEN_FOLDERS) or Path(parent, name).is_symlink()
        }
        folders[:] = set(folders) - own - closed
        passed += closed - own
        for path in (Path(parent, name) for name in set(names) - own):
            if path.is_file() and path.stat().st_size:
                found.append(PurePosixPath(path.relative_to(folder).as_posix()))
            else:
                passed.append(path.name)
    return found, passed


def _files_in_zip(file: File, encoding: str | None) -> Iterator[File]:
    with open_zip(file) as archive:
        members = {_member_name(member): member for member in archive.infolist() if member.file_size}
    nested = [name.name for name in members if name.suffix.lower() == ".zip"]
    names = _readable(file.name, [name for name in members if name.suffix.lower() != ".zip"], nested)
    limits.check_unpacked(file.name, file.size, sum(members[name].file_size for name in names))
    unpacked = 0
    with open_zip(file) as archive:
        for name in names:
            with archive.open(members[name]) as stream:
                inner = File(Path(f"{file.path}/{name}"), f"{file.name}/{name}", encoding, stream)
            unpacked += inner.size  # a member may be compressed once more
            limits.check_unpacked(file.name, file.size, unpacked)
            yield inner


def _member_name(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename if member.flag_bits & UTF8_NAME else member.filename.encode("cp437", "replace")
    return PurePosixPath(shown_path(name))


def _readable(where: str, paths: list[PurePosixPath], passed: list[str]) -> list[PurePosixPath]:
    """Those of `paths` that may hold rows, in order. A message names the others, and those `passed`."""
    datasets = {path.with_name("state.json") for path in paths if path.name == "dataset_info.json"}
    found = {
        path
        for path in paths
        if READABLE.fullmatch(path.name)
        and not path.name.startswith(".")
        and not any(part.startswith(HIDDEN_FOLDERS) for part in path.parent.parts)
        and path not in datasets
    }
    # Beside other data, Markdown is its documentation.
    found = {path for path in found if path.suffix.lower() not in (".md", ".markdown")} or found
    if others := sorted([*passed, *(path.name for path in paths if path not in found)]):
        names = ", ".join(map(shown_path, others[:5])) + (", ..." if len(others) > 5 else "")
        log.warning(f"{where}: passed over {len(others)} hidden, empty or other files: {names}")
    if not found:
        raise CaifengError(f"{where} holds no file of a known type. Name the files themselves.")
    return sorted(found)
