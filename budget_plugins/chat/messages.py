"""Typed messages. Only a codec knows how a provider or a framework spells them.

Each part keeps the `block` that it was read from, and each message its `origin`, so that whatever was not
edited goes back as the object that it came as.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias


class Text(NamedTuple):
    text: str
    block: Any = None
    is_attachment: bool = False  # a document or a search result, as against what the speaker says
    edited: bool = False

    def with_text(self, text: str) -> "Text":
        return self if text == self.text else self._replace(text=text, edited=True)


class Reasoning(NamedTuple):
    text: str
    sealed: str  # its signature or encrypted content, which no provider bills as text
    block: Any = None


class Media(NamedTuple):
    """An image, a recording or a file. `data` is its inline bytes, their base64, a data URL, or None."""

    block: Any
    data: str | bytes | None = None


class Opaque(NamedTuple):
    """Any other block, such as a server's own tool call. It passes through whole, and counts as `text`."""

    kind: str
    text: str
    block: Any = None


class ToolCall(NamedTuple):
    """A call may stand in a message's content (`block`), in its list of calls (`entry`), or in both."""

    id: str | None
    name: str
    arguments: str  # usually JSON
    block: Any = None
    entry: Any = None
    signature: str = ""
    edited: bool = False


class ToolResult(NamedTuple):
    """`block` is None where the whole message is the result."""

    call_id: str | None
    parts: tuple[Text | Media | Opaque, ...]
    block: Any = None
    is_error: bool = False
    edited: bool = False

    @property
    def text(self) -> str:
        """Its texts as one, so that they are shortened together."""
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        if len(texts) > 1 and all(text.startswith("{") and text.endswith("}") for text in texts):
            return f"[{','.join(texts)}]"  # one JSON object in each block
        return "\n\n".join(texts)

    def with_text(self, text: str) -> "ToolResult":
        """This text in place of all its texts. Images and other blocks stay."""
        if text == self.text:
            return self
        first = next((index for index, part in enumerate(self.parts) if isinstance(part, Text)), 0)
        others = [part for part in self.parts if not isinstance(part, Text)]
        return self._replace(parts=(*others[:first], Text(text), *others[first:]), edited=True)


Part: TypeAlias = Text | Reasoning | Media | Opaque | ToolCall | ToolResult

# What finding a conversation's turns needs to know of a message. `unclear` calls for reading it.
Glance: TypeAlias = Literal["instruction", "user", "other", "unclear"]


class Codec(Protocol):
    def glance(self, item: Any) -> Glance:
        """Quick, since every message of a long history gets one."""

    def read(self, item: Any) -> "Message": ...

    def write(self, message: "Message") -> Any: ...

    def as_dict(self, message: "Message") -> dict[str, Any]:
        """For events and displays."""


@dataclass(slots=True)
class Message:
    """Never changed in place: `with_parts` makes an edited copy."""

    role: str  # system, developer, user, assistant or tool
    parts: tuple[Part, ...]
    codec: Codec
    origin: Any = None  # None for a message of ours
    name: str | None = None
    extras: Mapping[str, Any] | None = None  # other fields that are sent
    record: Hashable | None = None  # of the messages with one record key, only the latest is current
    documents: Sequence[Any] = ()  # those that a retrieval tool gave with its result
    is_summary: bool = False  # someone else's summary of what came before it
    is_fragment: bool = False  # a reasoning or call item of OpenAI's Responses API: only part of a reply
    edited: bool = False
    counted: tuple[object, int] | None = field(default=None, init=False, compare=False)  # tokenizer, tokens

    @property
    def is_plain(self) -> bool:
        """Whether it is one text and nothing else, as most are. Several quick paths depend on this."""
        return len(self.parts) == 1 and type(part := self.parts[0]) is Text and not part.is_attachment

    @property
    def text(self) -> str:
        """What its speaker says."""
        if self.is_plain:
            return self.parts[0].text  # type: ignore[union-attr]
        return "\n".join([p.text for p in self.parts if isinstance(p, Text) and not p.is_attachment])

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]

    @property
    def is_instruction(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def is_users_own(self) -> bool:
        """Some providers put tool results in a user's message, with or without words of the user's."""
        return self.role == "user" and not (self.parts and len(self.results) == len(self.parts))

    @property
    def is_sealed(self) -> bool:
        """Providers verify a message that holds reasoning, so it must go back as it came."""
        return any(isinstance(p, Reasoning) or (isinstance(p, ToolCall) and p.signature) for p in self.parts)

    @property
    def fingerprint(self) -> int:
        """A hash of what the model reads of it."""
        return hash((self.role, *map(_content_of, self.parts)))

    def with_parts(self, parts: Iterable[Part]) -> "Message":
        new = tuple(parts)
        return self if new == self.parts else replace(self, parts=new, edited=True)

    def with_speech(self, change: Callable[[str], str]) -> "Message":
        """Change each text that its speaker says."""
        return self.with_parts(
            p.with_text(change(p.text)) if isinstance(p, Text) and not p.is_attachment else p
            for p in self.parts
        )

    def with_results(self, change: Callable[[ToolResult], str]) -> "Message":
        """Change the text of each tool result."""
        return self.with_parts(p.with_text(change(p)) if isinstance(p, ToolResult) else p for p in self.parts)

    def with_preface(self, text: str) -> "Message":
        """Put text before its own. Tool results must stay first."""
        others = (part for part in self.parts if not isinstance(part, ToolResult))
        return self.with_parts((*self.results, Text(text), *others))

    def with_postscript(self, text: str) -> "Message":
        return self.with_parts((*self.parts, Text(text)))

    def written(self) -> Any:
        """As its provider or framework spells it."""
        return self.codec.write(self)


def new_message(role: str, text: str, codec: Codec) -> Message:
    return Message(role, (Text(text),), codec)


def _content_of(part: Part) -> object:
    if isinstance(part, ToolResult):
        return part.call_id, part.is_error, *map(_content_of, part.parts)
    if isinstance(part, ToolCall):
        return part.id, part.name, part.arguments
    return part.data if isinstance(part, Media) else part.text
