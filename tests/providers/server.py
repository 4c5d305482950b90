"""A provider on loopback for the real clients: it plays a script, counts, refuses and records."""

import collections
import itertools
import json
import math
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.providers.anthropic_messages import Messages
from tests.providers.exchange import MESSAGE_FRAMING, Refusal, Reply, Usage, tokens_of
from tests.providers.openai_chat import ChatCompletions
from tests.providers.openai_responses import Responses

MAX_TOKENS = 100  # what the clients made here ask for


@dataclass
class Request:
    body: dict
    tokens: int = 0
    cached_tokens: int = 0
    refusal: Refusal | None = None

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class Provider:
    """Set `window`, `factor` (its tokens for one of cl100k_base) and `vendor` at any time.

    `vendor` words the overflow errors of chat completions: "openai", "vllm" or "llama.cpp".
    """

    def __init__(self):
        self.window, self.factor, self.vendor = 128_000, 1.0, "openai"
        self.replies = collections.deque()  # once they run out, the reply is "Done."
        self.requests = []
        self._cached_parts = []
        self._lock = threading.Lock()
        numbers = itertools.count(1)
        apis = {"/v1/chat/completions": ChatCompletions, "/v1/responses": Responses, "/v1/messages": Messages}
        self._apis = {path: api(lambda prefix: f"{prefix}_{next(numbers):06}") for path, api in apis.items()}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def refusals(self):
        return [request.refusal for request in self.requests if request.refusal]

    def play(self, steps, tool, arguments=lambda step: {}, *, answer="Done.", parallel=1, interleaved=True):
        """Script a turn: `steps` rounds of calls, then the answer. A refused request uses up no reply."""
        for step in range(steps):
            thought = f"Step {step} comes next." if interleaved or step == 0 else None
            self.replies.append(Reply(calls=[(tool, arguments(step))] * parallel, thought=thought))
        self.replies.append(Reply(answer, thought="That is all." if interleaved else None))

    def chat_openai(self, model="gpt-4o", **options):
        from langchain_openai import ChatOpenAI

        defaults = {"base_url": f"{self.url}/v1", "stream_usage": True, "use_responses_api": False}
        return ChatOpenAI(**_client_options(model) | defaults | options)

    def chat_openai_responses(self, model="gpt-5", **options):
        return self.chat_openai(model, use_responses_api=True, **options)

    def chat_anthropic(self, model="claude-opus-5-5", **options):
        from langchain_anthropic import ChatAnthropic

        defaults = {"base_url": self.url, "thinking": {"type": "adaptive"}}
        return ChatAnthropic(**_client_options(model) | defaults | options)

    def llama_index_openai(self, model="gpt-4o", **options):
        from llama_index.llms.openai import OpenAI

        return OpenAI(**_client_options(model) | {"api_base": f"{self.url}/v1"} | options)

    def answer(self, path, body, headers):
        """The status, and either a JSON body or a list of events."""
        api, request = self._apis[path], Request(body)
        with self._lock:
            self.requests.append(request)
            try:
                _check_encoding(request)
                preamble = [body.get("tools"), body.get("system") or body.get("instructions")]
                parts = [*filter(None, preamble), *api.read(body, headers)]
                request.tokens = self._count(parts)
                api.check_size(body, request.tokens, self.window, self.vendor)
            except Refusal as refusal:
                request.refusal = refusal
                if isinstance(api, Responses) and body.get("stream") and refusal.cause == "overflow":
                    return 200, [{"type": "error", "sequence_number": 0, **api.error(refusal)}]
                return 400, api.error(refusal)
            pairs = zip(parts, self._cached_parts, strict=False)
            unchanged = [part for part, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
            request.cached_tokens, self._cached_parts = self._count(unchanged), parts
            reply = self.replies.popleft() if self.replies else Reply("Done.")
            written = self._count([[reply.text, reply.thought, json.dumps(reply.calls)]])
            response = api.respond(body, reply, Usage(request.tokens, request.cached_tokens, written))
        return 200, list(api.events(body, response)) if body.get("stream") else response

    def _count(self, parts):
        return math.ceil(self.factor * (MESSAGE_FRAMING * len(parts) + tokens_of(parts)))


def _client_options(model):
    return {"model": model, "api_key": "none", "max_retries": 0, "max_tokens": MAX_TOKENS}


def _check_encoding(request):
    try:
        request.text.encode()
    except UnicodeEncodeError:
        raise Refusal("shape", "The request body is not valid JSON: no low surrogate in string") from None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.provider.answer(self.path.partition("?")[0], body, self.headers)
        is_stream = isinstance(answer, list)
        content = ("".join(map(_event, answer)) if is_stream else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
