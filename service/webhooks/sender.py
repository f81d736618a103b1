"""Sign and send one message in the Standard Webhooks format (https://www.standardwebhooks.com)."""

import asyncio
import base64
import hmac
import ssl
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache

import httpx2
import orjson

from service import __version__
from service.store.webhooks import SECRET_PREFIX, Endpoint


def build_payload(event_type: str, occurred_at: float, data: Mapping[str, object]) -> bytes:
    payload = {"type": event_type, "timestamp": datetime.fromtimestamp(occurred_at, UTC), "data": data}
    return orjson.dumps(payload, option=orjson.OPT_UTC_Z)


def sign_payload(secret: str, message_id: str, timestamp: int, payload: bytes) -> str:
    """Return the `webhook-signature` header for `payload`, sent as `message_id` at `timestamp`."""
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    return (
        "v1," + base64.b64encode(hmac.digest(key, f"{message_id}.{timestamp}.".encode() + payload, "sha256")).decode()
    )


@cache
def load_ssl_context() -> ssl.SSLContext:
    return ssl.create_default_context()


async def send_message(endpoint: Endpoint, message_id: str, payload: bytes, timeout_seconds: float) -> str | None:
    """POST `payload` to `endpoint`. Return None for a 2xx response, or else the cause, which never quotes the URL.

    It follows no redirect, uses no proxy, and does not read the response's body.
    """
    timestamp = int(time.time())
    headers = {
        "content-type": "application/json",
        "user-agent": f"Evenlight/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": sign_payload(endpoint.secret, message_id, timestamp, payload),
    }
    try:
        async with (
            asyncio.timeout(timeout_seconds),
            httpx2.AsyncClient(verify=load_ssl_context(), trust_env=False, timeout=None) as client,
            client.stream("POST", endpoint.url, content=payload, headers=headers) as response,
        ):
            if response.is_success:
                return None
            return f"HTTP {response.status_code}" + ", and redirects are not followed" * response.is_redirect
    except TimeoutError:
        return f"no response within {timeout_seconds:.0f} seconds"
    except httpx2.ConnectError as error:
        return f"cannot connect: {error}"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        return type(error).__name__
