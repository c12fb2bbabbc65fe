"""The user's own app, behind any HTTP endpoint."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from contextlib import suppress
from functools import partial
from http.client import responses
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from msgspec.structs import replace

from evalsite.providers.base import Call, Provider, Settings, as_response, keys_in, without_keys
from evalsite.providers.contract import ProviderError, Request, Response, Unusable
from evalsite.providers.filling import Filler
from evalsite.providers.transport import Incoming, Outgoing, json_bytes
from grading import scripts, templating
from grading.jsontext import as_text

_MOST_REDIRECTS = 3
_TOOL_SETTINGS = ("tools", "tool_choice")  # A template can name them, as it does vars.
_FUNCTION = re.compile(r"(async\s+)?(function\b|(\([^()]*\)|\w+)\s*=>)")
_STATEMENTS = re.compile(r"(\s*//.*\n)*\s*(const|let|var|if|for|while|switch|try|return)\b")
_CODE = re.compile(r"""^\s*(\{(?![{%])|[\[("'`]|return\b|function\b|JSON\.)|=>""")


class Endpoint(Provider):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        config = self.config
        self.url = config.get("url") or settings.id
        self.body = self._written_or_filed(config.get("body"))
        self.query = dict(config.get("queryParams") or {})
        self.headers = {n.lower(): as_text(v) for n, v in (config.get("headers") or {}).items()}
        self.method = config.get("method") or (
            "POST" if self.body is not None or config.get("transformRequest") else "GET"
        )
        if config.get("request"):
            self._read_raw_request(self._written_or_filed(config["request"]))
        if not self.url.startswith(("http://", "https://", "{{")):
            raise Unusable(f"{self.name} needs a “url” that starts with http:// or https://.")
        self._add_credentials(config.get("auth") or {})
        self.keys += keys_in(self.headers) + keys_in(self.query)

    def _written_or_filed(self, value: Any) -> Any:
        """The loader reads files with a known ending; these may have any, such as .http."""
        if isinstance(value, str) and scripts.is_file_reference(value):
            return self.settings.environment.path(value.strip()).read_text(encoding="utf-8-sig")
        return value

    def _read_raw_request(self, request: str) -> None:
        head, _, body = request.strip().replace("\r\n", "\n").partition("\n\n")
        first, *lines = head.split("\n")
        self.method, target = re.sub(r"\s+HTTP/[\d.]+\s*$", "", first).split(maxsplit=1)
        for line in lines:
            name, value = line.split(":", 1)
            self.headers[name.strip().lower()] = value.strip()
        for outdated in ("content-length", "accept-encoding"):
            self.headers.pop(outdated, None)
        scheme = "https" if self.config.get("useHttps") else "http"
        host = self.headers.pop("host", "")
        if target.startswith("/") and not host:
            raise Unusable(f"The raw request of {self.name} needs a Host line.")
        self.url = f"{scheme}://{host}{target}" if target.startswith("/") else target
        self.body = body or None

    def _add_credentials(self, auth: dict[str, Any]) -> None:
        match auth:
            case {"type": "bearer", "token": token}:
                self.headers["authorization"] = f"Bearer {token}"
            case {"type": "basic", "username": user, "password": password}:
                encoded = b64encode(f"{user}:{password}".encode()).decode()
                self.headers["authorization"] = f"Basic {encoded}"
            case {"type": "api_key", "value": value}:
                name = auth.get("keyName") or "X-API-Key"
                if auth.get("placement") == "query":
                    self.query[name] = value
                else:
                    self.headers[name.lower()] = str(value)
                self.keys.append(str(value))
            case {"type": kind}:
                raise Unusable(
                    f"“auth” of type “{kind}” is incomplete or not supported. Use bearer (token), "
                    "basic (username, password) or api_key (value)."
                )

    def prepare(self, request: Request) -> Call:
        settings = self.config | dict(request.config)
        given = {name: settings[name] for name in _TOOL_SETTINGS if name in settings}
        given.update(request.vars)
        fill = Filler({**given, "prompt": request.prompt}, self.settings.environment)
        fields = None
        if source := self.config.get("transformRequest"):
            changed = self._transform_request(source, request, fill)
            if self.body is None or (isinstance(changed, dict) and isinstance(self.body, dict)):
                fields = changed
            else:
                fill = Filler({**given, "prompt": changed}, fill.environment)
        headers = {name: fill.text(value).strip() for name, value in self.headers.items()}
        content = self._content(fill, fields, headers)
        url = fill.url(self.url)
        if query := {name: fill.text(as_text(value)) for name, value in self.query.items()}:
            url += ("&" if "?" in url else "?") + urlencode(query, errors="replace")
        method = fill.text(self.method).upper()
        # A key that varies by test is a part of the request; a fixed one is not.
        varying = {name: headers[name] for name, value in self.headers.items() if "{" in value}
        parser = self.config.get("transformResponse") or self.config.get("responseParser")
        identity = [method, url, without_keys(headers) | varying, content, parser]
        headers.setdefault("user-agent", "evalsite")
        if request.traceparent:
            headers.setdefault("traceparent", request.traceparent)
        outgoing = Outgoing(
            url,
            headers,
            content,
            self.settings.timeout,
            method,
            max_retries=self.config.get("maxRetries"),
            repeatable=method == "GET" or "maxRetries" in self.config,
        )
        return Call(identity, partial(self._send, outgoing, parser, has_fixed_key=not varying))

    def _content(self, fill: Filler, fields: Any, headers: dict[str, str]) -> bytes:
        kind = headers.get("content-type", "").lower()
        is_form = "x-www-form-urlencoded" in kind
        if isinstance(self.body, str):
            is_json = "json" in kind or (not kind and re.match(r'\s*(\{\s*"|\[)', self.body))
            body = (fill.json_text if is_json else fill.form if is_form else fill.text)(self.body)
        else:
            body = fill.data(self.body)
            if fields is not None:
                body = fields if body is None else body | fields
        if body is None:
            return b""
        if isinstance(body, str):
            headers.setdefault("content-type", "text/plain; charset=utf-8")
            return body.encode(errors="replace")
        if is_form:
            return urlencode({n: as_text(v) for n, v in body.items()}, errors="replace").encode()
        headers.setdefault("content-type", "application/json")
        return json_bytes(body)

    def _transform_request(self, source: str, request: Request, fill: Filler) -> Any:
        if templating.is_template(source):
            if not _CODE.search(source):
                return fill.text(source)
            source = fill.javascript(source)
        variables = dict(request.vars)
        arguments = {"prompt": request.prompt, "vars": variables, "context": {"vars": variables}}
        return self._run("transformRequest", source, arguments)

    def _send(self, outgoing: Outgoing, parser: str | None, *, has_fixed_key: bool) -> Response:
        reply = self._follow(outgoing)
        self._check_status(reply, has_fixed_key)
        text, data = reply.text, None
        with suppress(ValueError, RecursionError):
            data = json.loads(text.removeprefix("\ufeff"))
        http = {"status": reply.status, "statusText": responses.get(reply.status, "")}
        response: Response = {"output": text if data is None else data}
        if parser:
            whole = http | {"headers": dict(reply.headers), "data": response["output"]}
            arguments = {"json": data, "text": text, "context": {"response": whole}}
            result = self._run("transformResponse", parser, arguments)
            is_response = isinstance(result, dict) and ("output" in result or result.get("error"))
            response = as_response(result, self.name) if is_response else {"output": result}
        if source := self.config.get("sessionParser"):
            session = {"data": {"headers": dict(reply.headers), "body": data}}
            response["sessionId"] = self._run("sessionParser", source, session)
        metadata = {"http": http} | (response.get("metadata") or {})
        return {"latencyMs": reply.latency_ms, **response, "metadata": metadata}

    def _follow(self, outgoing: Outgoing) -> Incoming:
        """Only a redirect that keeps the method and the server, so that no key goes elsewhere."""
        reply = self.settings.transport.send(outgoing)
        kept = (301, 302, 303, 307, 308) if outgoing.method == "GET" else (307, 308)
        for _ in range(_MOST_REDIRECTS):
            if reply.status not in kept:
                break
            url = urljoin(outgoing.url, reply.headers.get("location", ""))
            if urlsplit(url)[:2] != urlsplit(outgoing.url)[:2]:
                break
            outgoing = replace(outgoing, url=url)
            reply = self.settings.transport.send(outgoing)
        return reply

    def _check_status(self, reply: Incoming, has_fixed_key: bool) -> None:
        source = self.config.get("validateStatus")
        if self._run("validateStatus", source, {"status": reply.status}) if source else reply.ok:
            return
        message = f"{self.name} answered HTTP {reply.status}"
        if "location" in reply.headers:
            target = reply.headers["location"].partition("?")[0]
            raise ProviderError(f"{message}, a redirect to {target}. Use the final URL.")
        if reply.status == 401 and has_fixed_key and not source:
            raise Unusable(f"{message}: its key is missing or was refused. {reply.text}")
        hint = "" if source or reply.status >= 500 else " (“validateStatus” can accept it)"
        raise ProviderError(f"{message}{hint}: {reply.text}")

    def _run(self, setting: str, source: str, arguments: dict[str, Any]) -> Any:
        """A setting's JavaScript: a file, a function, statements or an expression."""
        environment, source = self.settings.environment, source.strip()
        if scripts.is_file_reference(source):
            result = scripts.call_file(source, list(arguments.values()), environment)
        else:
            if _FUNCTION.match(source):
                source = f"return (\n{source.rstrip(';')}\n)({', '.join(arguments)})"
            elif not _STATEMENTS.match(source):
                source = f"return (\n{source.rstrip(';')}\n)"
            result = scripts.run_inline("javascript", source, arguments, environment)
        if result is None and setting.startswith("transform"):
            given = arguments.get("text", "")
            raise ProviderError(f"“{setting}” of {self.name} returned no value. {given}".strip())
        return result
