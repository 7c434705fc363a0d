"""Runs the openml client with a time-out and retries on each of its requests."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from tabsweep.schemas.errors import InputError

STALL_S = 60.0
RETRY_DELAYS_S = (1, 3, 9)
# OpenML's codes for a dataset, task or suite that does not exist or is private.
UNKNOWN_CODES = {110, 111, 112, 150, 151, 152, 153, 600, 601}


class Unavailable(Exception):
    """One dataset cannot be had now. The others go on."""

    def __init__(self, reason: str, status: str = "failed") -> None:
        super().__init__(reason)
        self.status = status


class Unsuitable(Unavailable):
    """A member of a suite that cannot be run, however often it is fetched."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, "skipped")


class Unreachable(InputError):
    """There is no network, so no other dataset would fare better."""


@contextmanager
def asking_for(what: str, *, retry: bool = True) -> Iterator[Any]:
    """The openml module, set up for tabsweep. Errors from the block are put in users' terms."""
    import openml
    import requests
    import urllib3

    try:
        with _configured(openml, RETRY_DELAYS_S if retry else ()):
            yield openml
    except (InputError, Unavailable):
        raise
    except Exception as error:
        if _is_unknown(error) or isinstance(error, openml.exceptions.OpenMLPrivateDatasetError):
            raise InputError(f"OpenML has no public {what}. Check the id.") from None
        cause = error.args[0] if isinstance(error, requests.ConnectionError) else None
        if isinstance(cause, urllib3.exceptions.MaxRetryError):
            raise Unreachable(
                f"{what} is not in the data directory, and OpenML cannot be reached. Check the "
                "id, run `tabsweep fetch` where there is a network, or pass --offline to skip it."
            ) from error
        reason = (str(error) or type(error).__name__).splitlines()[0][:200]
        raise Unavailable(f"OpenML failed to send {what}: {reason}") from None


def _is_unknown(error: Exception) -> bool:
    return getattr(error, "code", None) in UNKNOWN_CODES


@contextmanager
def _configured(openml: Any, delays: tuple[float, ...]) -> Iterator[None]:
    """The client has no setting for a time-out, so its own module is given transports with one.

    Its cache is never trusted, so it gets a throw-away one.
    """
    import minio
    import requests
    import urllib3

    class Session(requests.Session):
        def request(self, *arguments: Any, **options: Any) -> requests.Response:
            options["timeout"] = STALL_S
            return super().request(*arguments, **options)

    def storage(http_client: Any = None, **options: Any) -> minio.Minio:
        return minio.Minio(http_client=http_client or urllib3.PoolManager(**pool), **options)

    pool: dict[str, Any] = {
        "timeout": STALL_S,
        "retries": urllib3.Retry(connect=0, read=0, other=0, redirect=5),
        "ca_certs": os.environ.get("SSL_CERT_FILE") or requests.utils.DEFAULT_CA_BUNDLE_PATH,
    }
    calls, config = openml._api_calls, openml.config
    logging.getLogger("openml").setLevel(logging.ERROR)
    replacements = [
        (config, "server", os.environ.get("TABSWEEP_OPENML_URL", config.server)),
        (config, "connection_n_retries", 1),
        (calls, "requests", _copy_of(requests, Session=Session)),
        (calls, "minio", _copy_of(minio, Minio=storage)),
        (calls, "ProxyManager", partial(urllib3.ProxyManager, **pool)),
        (calls, "_send_request", _retried(calls._send_request, delays)),
        (calls, "_download_minio_file", _retried(calls._download_minio_file, delays)),
    ]
    with tempfile.TemporaryDirectory(prefix="tabsweep-") as cache, ExitStack() as undo:
        undo.callback(config.set_root_cache_directory, config._root_cache_directory)
        config.set_root_cache_directory(Path(cache))
        for owner, name, value in replacements:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def _copy_of(module: ModuleType, **changed: Any) -> SimpleNamespace:
    """Leaves the module itself as it is for the rest of the user's program."""
    return SimpleNamespace(**vars(module) | changed)


def _retried(send: Callable[..., Any], delays: tuple[float, ...]) -> Callable[..., Any]:
    def send_until_answered(*arguments: Any, **options: Any) -> Any:
        for delay in delays:
            try:
                return send(*arguments, **options)
            except Exception as error:
                if _is_unknown(error) or isinstance(error, FileNotFoundError):
                    raise
            time.sleep(delay)
        return send(*arguments, **options)

    return send_until_answered
