"""The zip file and its format number."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairtwin import __version__
from fairtwin.atomic import replacing
from fairtwin.errors import ModelFileError, listing
from fairtwin.storage.codec import MODELS, Decoder, Encoder
from fairtwin.storage.foreign import type_names

FORMAT = 1
MANIFEST = "model.json"
MOST_UNPACKED_BYTES, MOST_MANIFEST_BYTES = 2**30, 2**26


def save(model: Any, path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> None:
    """Write a fitted model. If that fails, a file already at `path` stays whole.

    Parameters
    ----------
    trusted
        Types inside your own estimator that are not on fairtwin's list. `load` needs them too.
    """
    if type(model) not in MODELS.values():
        raise ModelFileError(
            f"save takes a model, then a path. The model must be one of {listing(MODELS)}, "
            f"and is a {type(model).__name__}."
        )
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise ModelFileError(f"This {type(model).__name__} is not fitted. Call fit before save.") from None
    encoder = Encoder(type_names(trusted))
    manifest = {"format": FORMAT, "fairtwin": __version__, "model": encoder.encode(model)}
    if sum(map(len, encoder.members.values())) > MOST_UNPACKED_BYTES:
        raise ModelFileError("The model is over 1 GiB, which load would refuse. Use a smaller estimator, or pickle it.")
    manifest["sha256"] = _digest(manifest["model"], encoder.members)
    try:
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, content in {MANIFEST: json.dumps(manifest).encode(), **encoder.members}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated, so a hash repeats
    except OSError as error:
        raise ModelFileError(f"Cannot save {path}: {error.strerror or error}") from error


def load(path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Any:
    """Read a model that `save` wrote.

    Parameters
    ----------
    trusted
        Types, beyond fairtwin's own list, that the file may import and build. Name only those you know.
    """
    names = type_names(trusted)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, path)
            manifest = json.loads(archive.read(MANIFEST))
            _check_format(manifest, path)
            members = {name: archive.read(name) for name in archive.namelist() if name != MANIFEST}
        if manifest["sha256"] != _digest(manifest["model"], members):
            raise ValueError("its contents were changed after it was saved")
        model = Decoder(members.__getitem__, names).decode(manifest["model"])
        if type(model) not in MODELS.values():
            raise TypeError("it holds no model")
        check_is_fitted(model)
    except (ModelFileError, ImportError):
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"Cannot load {path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # damage can surface from any of the parsers inside
        raise ModelFileError(
            f"Cannot load {path}: it is damaged, or is not a fairtwin model ({str(error)[:100]}). "
            "Copy it again, or fit and save the model anew."
        ) from error
    return model


def _digest(model: Any, members: dict[str, bytes]) -> str:
    """A zip's own checksums miss a file that was unpacked, changed and packed again. This is no signature."""
    digest = hashlib.sha256(json.dumps(model).encode())
    for name in sorted(members):
        digest.update(name.encode() + hashlib.sha256(members[name]).digest())
    return digest.hexdigest()


def _check_size(archive: zipfile.ZipFile, path: object) -> None:
    size = sum(member.file_size for member in archive.infolist())
    if archive.getinfo(MANIFEST).file_size > MOST_MANIFEST_BYTES:  # parsed JSON takes many times its size
        raise ValueError(f"its {MANIFEST} is over the limit of {MOST_MANIFEST_BYTES >> 20} MiB")
    if size > MOST_UNPACKED_BYTES:
        raise ModelFileError(
            f"Cannot load {path}: it unpacks to {size / 2**30:.1f} GiB, and the limit is "
            f"{MOST_UNPACKED_BYTES / 2**30:.0f} GiB. Check that it is the right file, or use a smaller estimator."
        )


def _check_format(manifest: dict[str, Any], path: object) -> None:
    number = manifest["format"]
    if type(number) is not int or number < 1:
        raise ValueError(f"its format is {number!r}")
    if number > FORMAT:
        raise ModelFileError(
            f"Cannot load {path}: it is in the newer format {number}, and fairtwin {__version__} reads up to format "
            f"{FORMAT}. Upgrade fairtwin."
        )
