"""The zip file and its format number."""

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
MOST_UNPACKED_BYTES = 2**31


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
            model = Decoder(archive.read, names).decode(manifest["model"])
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


def _check_size(archive: zipfile.ZipFile, path: object) -> None:
    size = sum(member.file_size for member in archive.infolist())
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
