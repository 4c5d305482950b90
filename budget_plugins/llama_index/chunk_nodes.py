"""The nodes of one document, counted as LlamaIndex renders each of their two views."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.schema import (
    DEFAULT_TEXT_NODE_TMPL,
    BaseNode,
    ImageDocument,
    ImageNode,
    MetadataMode,
    NodeRelationship,
    TextNode,
)

from budget_plugins.core.documents import OFFSET_KEYS, START_KEY, as_passage
from budget_plugins.core.errors import InvalidInputError
from budget_plugins.core.passage import Passage
from budget_plugins.llama_index.nodes import (
    BOOKKEEPING_KEYS,
    LEAD_KEY,
    SHORTENED_SUFFIX,
    character_range,
    hiding,
    offset_metadata,
)
from budget_plugins.splitting.chunks import Chunk, Rendering
from budget_plugins.splitting.identity import chunk_id

_TEXT = "\0text\0"
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


class ChunkNodes:
    def __init__(self, document: BaseNode, include_metadata: bool) -> None:
        self._document = document
        self._text_template: str = getattr(document, "text_template", DEFAULT_TEXT_NODE_TMPL)
        self._source = document.source_node or document.as_related_node_info()
        passage = as_passage(document)
        # A node from another parser may not say where it stands in its document.
        self._has_offsets = document.source_node is None or bool(passage.spans)
        # Splitting drops this key, but in a node it is the user's own metadata and not an offset.
        keeps_start = include_metadata and START_KEY in document.metadata
        self._users_start = {START_KEY: document.metadata[START_KEY]} if keeps_start else {}
        # A random id would give the same text new chunk ids on every run.
        lasting_id = None if _RANDOM_ID.fullmatch(self._source.node_id) else self._source.node_id
        self.passage = replace(
            passage, document_id=lasting_id, metadata=passage.metadata if include_metadata else {}
        )

    def renderings(self) -> list[Rendering]:
        return [self._rendering(MetadataMode.EMBED), self._rendering(MetadataMode.LLM)]

    def node(self, chunk: Chunk, node_id: str) -> TextNode:
        passage: Passage = chunk.passage
        if passage.header or passage.footer:  # the node renders its own
            passage = replace(passage, header="", footer="")
        start, end = character_range(passage) if self._has_offsets else (None, None)
        offsets = offset_metadata(passage) if self._has_offsets and start is None else {}
        return self._node(
            passage.text,
            {**passage.metadata, **offsets},
            chunk.framing.shortened,
            chunk.framing.lead,
            id_=node_id,
            start_char_idx=start,
            end_char_idx=end,
            relationships={NodeRelationship.SOURCE: self._source},
        )

    def images(self) -> list[BaseNode]:
        """A picture cannot be split, and goes on as a node of its own beside those of its text."""
        document = self._document
        if not isinstance(document, ImageDocument | ImageNode):
            return []
        picture = {name: getattr(document, name) for name in ("image", "image_path", "image_url")}
        described = self._node(
            "", self.passage.metadata, {}, "", relationships={NodeRelationship.SOURCE: self._source}
        )
        node_id = chunk_id(f"{self.passage.document_id} {picture}")
        return [
            ImageNode(
                **dict(described) | picture | {"id_": node_id, "image_mimetype": document.image_mimetype}
            )
        ]

    def _rendering(self, mode: MetadataMode) -> Rendering:
        document = self._document
        hidden = (
            document.excluded_llm_metadata_keys
            if mode == MetadataMode.LLM
            else document.excluded_embed_metadata_keys
        )

        def frame(metadata: Mapping[str, Any], shortened: Mapping[str, str], lead: str) -> tuple[str, str]:
            try:
                before, after = self._node(_TEXT, metadata, shortened, lead).get_content(mode).split(_TEXT)
            except (ValueError, LookupError):
                raise InvalidInputError(
                    f"The templates of document {document.node_id!r} are not valid: text_template takes "
                    "{metadata_str}, and {content} exactly once."
                ) from None
            return before, after

        def shows(key: str) -> bool:
            is_ours = key in BOOKKEEPING_KEYS or key in OFFSET_KEYS
            return not is_ours and key not in hidden and (key != "source" or key in self.passage.metadata)

        return Rendering(frame, shows, strips=self._text_template.lstrip().startswith("{content}"))

    def _node(
        self, text: str, metadata: Mapping[str, Any], shortened: Mapping[str, str], lead: str, **fields: Any
    ) -> TextNode:
        """A shortened value is shown under a key of its own, and the whole one is stored but hidden."""
        document = self._document
        shown = {key + SHORTENED_SUFFIX: value for key, value in shortened.items() if value}
        ours = [key for key in BOOKKEEPING_KEYS if key in metadata]

        def hidden(excluded: Sequence[str]) -> list[str]:
            copies = [key + SHORTENED_SUFFIX for key in shortened if key in excluded]
            return hiding(excluded, [*ours, *shortened, *copies])

        return TextNode(
            text=text,
            metadata={
                **metadata,
                **self._users_start,
                **shown,
                **({LEAD_KEY: lead.rstrip()} if lead else {}),
            },
            excluded_embed_metadata_keys=hidden(document.excluded_embed_metadata_keys),
            excluded_llm_metadata_keys=hidden(document.excluded_llm_metadata_keys),
            metadata_separator=document.metadata_separator,
            metadata_template=document.metadata_template,
            text_template=self._text_template,
            **fields,
        )


def link_in_order(nodes: Sequence[BaseNode]) -> None:
    """Link the neighbours that come from one document, also where an earlier parser had parted them."""
    linked = [(node, node.as_related_node_info()) for node in nodes]
    for (first, first_link), (second, second_link) in itertools.pairwise(linked):
        if first.ref_doc_id == second.ref_doc_id:
            first.relationships[NodeRelationship.NEXT] = second_link
            second.relationships[NodeRelationship.PREVIOUS] = first_link


def link_family(parent: BaseNode, children: Sequence[BaseNode]) -> None:
    parent.relationships[NodeRelationship.CHILD] = [child.as_related_node_info() for child in children]
    link = parent.as_related_node_info()
    for child in children:
        child.relationships[NodeRelationship.PARENT] = link
