"""Giving `deltalake` the endpoint and the credentials that S3's other paths use."""

import re
from contextlib import suppress
from typing import Any

from fsspec.asyn import sync

_AMAZON = re.compile(r"https://s3(\.[\w-]+)?\.amazonaws\.com")
SECRET_OPTIONS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")


def storage_options(fs: Any, path: str) -> dict[str, str]:
    """What s3fs has resolved, from any variable, profile or role, so that nothing is looked up."""
    endpoint, region = fs.s3.meta.endpoint_url, fs.s3.meta.region_name or "us-east-1"
    if _AMAZON.fullmatch(endpoint):
        # s3fs follows a bucket to its region, and deltalake does not.
        with suppress(PermissionError):
            bucket = fs.call_s3("head_bucket", Bucket=path.partition("/")[0])
            region = bucket.get("BucketRegion", region)
        endpoint = f"https://s3.{region}.amazonaws.com"
    keys = dict(zip(SECRET_OPTIONS, sync(fs.loop, _credentials, fs), strict=True))
    return {name: value for name, value in keys.items() if value} | {
        "aws_endpoint_url": endpoint,
        "aws_region": region,
        "aws_allow_http": str(endpoint.startswith("http://")).lower(),
        "aws_skip_signature": str(not keys["aws_access_key_id"]).lower(),
    }


async def _credentials(fs: Any) -> tuple[str | None, ...]:
    if fs.key:
        return fs.key, fs.secret, fs.token
    if SECRET_OPTIONS[0] in fs.client_kwargs:
        return tuple(map(fs.client_kwargs.get, SECRET_OPTIONS))
    found = None if fs.anon else await fs.session.get_credentials()
    return tuple(await found.get_frozen_credentials())[:3] if found else (None,) * 3
