"""Gives moto's S3 the public access block that new buckets have, and the newer ListBuckets."""

import json
import time
from xml.sax.saxutils import escape

from moto.s3.exceptions import S3ClientError
from moto.s3.models import S3Backend
from moto.s3.responses import S3Response

from patching import around, settings


def is_public(policy):
    statements = json.loads(policy or "{}").get("Statement", [])
    return any(s.get("Effect") == "Allow" and s.get("Principal") in ("*", {"AWS": "*"}) for s in statements)


def error(status, code, message):
    failure = S3ClientError(code, message)
    failure.code = status
    return failure


def unblock(bucket):
    bucket.__dict__.setdefault("open_from", time.monotonic() + settings["unblockSeconds"])


@around(S3Backend)
def put_public_access_block(old, s3, bucket_name, config):
    old(s3, bucket_name, config)
    if str(config.get("BlockPublicPolicy")).lower() != "true":
        unblock(s3.get_bucket(bucket_name))


@around(S3Backend)
def delete_public_access_block(old, s3, bucket_name):
    old(s3, bucket_name)
    unblock(s3.get_bucket(bucket_name))


@around(S3Backend)
def put_bucket_policy(old, s3, bucket_name, policy):
    bucket = s3.get_bucket(bucket_name)
    if is_public(policy) and time.monotonic() < getattr(bucket, "open_from", float("inf")):
        raise error(403, "AccessDenied", "public policies are blocked by the BlockPublicPolicy block public access setting")
    old(s3, bucket_name, policy)


@around(S3Response)
def _bucket_response_get(old, response, bucket_name, query):
    if "policyStatus" not in query:
        return old(response, bucket_name, query)
    policy = response.backend.get_bucket(bucket_name).policy
    if not policy:
        raise error(404, "NoSuchBucketPolicy", "The bucket policy does not exist")
    return f"<PolicyStatus><IsPublic>{str(is_public(policy)).lower()}</IsPublic></PolicyStatus>"


@around(S3Response)
def all_buckets(old, response):
    prefix = response.querystring.get("prefix", [""])[0]
    rows = "".join(
        f"<Bucket><Name>{escape(b.name)}</Name><BucketRegion>{b.region_name}</BucketRegion>"
        f"<CreationDate>{b.creation_date_ISO8601}</CreationDate></Bucket>"
        for b in response.backend.list_buckets() if b.name.startswith(prefix)
    )
    return f"<ListAllMyBucketsResult><Buckets>{rows}</Buckets></ListAllMyBucketsResult>"
