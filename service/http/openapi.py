"""The OpenAPI description of the HTTP routes."""

from typing import Any

from sigfleet import _kernel
from sigfleet.common.verdicts import VERDICTS
from sigfleet.service.bodies import BODY_FORMATS
from sigfleet.service.http.request_options import JSON_LINES, MAX_KEY_CHARACTERS, OUTPUTS
from sigfleet.service.refusals import CAUSES

_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}
_RECORD_TEXTS = (
    "key_id public_key message_hex message_b64 digest_hex signature r s curve hash scheme"
)


def document() -> dict[str, Any]:
    readiness = _json("Readiness")
    return {
        "openapi": "3.1.0",
        "info": {"title": "sigfleet", "version": _kernel.VERSION},
        "security": [{"token": []}],
        "paths": {
            "/v1/verify": {"post": _verify()},
            "/v1/nodes": _get("What each rank has done", _json("Nodes"), _refusals(401)),
            "/metrics": _get("Prometheus metrics", {"text/plain": {}}, _refusals(401)),
            "/healthz": _get("Whether the process is alive", {"application/json": {}}),
            "/readyz": _get(
                "Whether the service can answer",
                readiness,
                {"503": {"description": "It cannot", "content": readiness}},
            ),
            "/openapi.json": _get("This document", {"application/json": {}}),
        },
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": _schemas(),
        },
    }


def _verify() -> dict[str, Any]:
    verdicts = {
        "description": "A verdict on each line, for each record in turn; or the valid records",
        "content": _json("Verdict", JSON_LINES) | {"*/*": {}},
    }
    return {
        "operationId": "verify",
        "summary": "Verify signed records",
        "parameters": [
            {
                "name": "format",
                "in": "query",
                "description": "That of the body, in place of --format; json is an array",
                "schema": {"enum": list(BODY_FORMATS)},
            },
            {
                "name": "output",
                "in": "query",
                "description": "With valid, the answer is the valid records, in the body's format",
                "schema": {"enum": list(OUTPUTS), "default": OUTPUTS[0]},
            },
            {
                "name": "Idempotency-Key",
                "in": "header",
                "description": "A retry with the same key and body gets the first answer again",
                "schema": {**_TEXT, "minLength": 1, "maxLength": MAX_KEY_CHARACTERS},
            },
        ],
        "requestBody": {
            "required": True,
            "description": "A record on each line, unless another format is named",
            "content": _json("Record", JSON_LINES) | {"*/*": {}},
        },
        "responses": {"200": verdicts, **_refusals(400, 401, 408, 413, 422, 429, 503)},
    }


def _get(summary: str, content: object, others: dict[str, Any] | None = None) -> dict[str, Any]:
    responses = {"200": {"description": summary, "content": content}, **(others or {})}
    security: dict[str, object] = {} if "401" in responses else {"security": []}
    return {"get": {"summary": summary, "responses": responses, **security}}


def _refusals(*statuses: int) -> dict[str, Any]:
    return {
        str(status): {
            "description": ". ".join(text for each, text in CAUSES.values() if each == status),
            "content": _json("Refusal"),
        }
        for status in statuses
    }


def _json(schema: str, media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": f"#/components/schemas/{schema}"}}}


def _schemas() -> dict[str, Any]:
    def thing(required: list[str], **properties: object) -> dict[str, Any]:
        return {"type": "object", "required": required, "properties": properties}

    node = thing(
        ["rank", "role", "host", "records", "up"],
        rank=_COUNT,
        role={"enum": ["master", "worker"]},
        host=_TEXT,
        records=_COUNT,
        up={"type": "boolean"},
    )
    record_texts = dict.fromkeys(_RECORD_TEXTS.split(), _TEXT)
    either = {"type": ["string", "object"]}
    return {
        "Record": thing([], **record_texts | {"id": {}, "message": either, "public_key": either}),
        "Verdict": thing(
            ["index", "verdict"],
            index=_COUNT,
            id={},
            key_id=_TEXT,
            counter=_COUNT,
            verdict={"enum": list(VERDICTS)},
            reason={"enum": [code for _, code in _kernel.REASONS if code]},
            line=_COUNT,
            detail=_TEXT,
        ),
        "Refusal": thing(["error", "detail"], error={"enum": list(CAUSES)}, detail=_TEXT),
        "Nodes": thing(["nodes"], nodes={"type": "array", "items": node}),
        "Readiness": thing(
            ["ready", "troubles"],
            ready={"type": "boolean"},
            troubles={"type": "array", "items": _TEXT},
        ),
    }
