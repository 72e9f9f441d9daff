"""What `--attach` names for each row."""

from collections.abc import Collection

from mcphost.agent.attachments import Source
from mcphost.batch.formats import Entry
from mcphost.batch.template import Template


class Attaching:
    """One `--attach`. Whether it is a file or a resource is settled before any value is filled in."""

    def __init__(self, written: str, servers: Collection[str]) -> None:
        source = Source.parse(written, servers)
        self.written = written
        self.blank_rows = 0
        self._server = source.server
        self._template = Template(source.location, "--attach")
        self._start = self._template.start

    def source_for(self, entry: Entry) -> Source | None:
        """None for a row that leaves its fields empty. Raises ValueError."""
        if self._template.is_blank_for(entry):
            self.blank_rows += 1
            return None
        location = self._template.fill(entry)
        self._require_inside(location)
        return Source(location, self._server)

    def _require_inside(self, location: str) -> None:
        """Under `photos/{name}`, a table from elsewhere must not be able to send any other file to the model."""
        folder, slash, _ = self._start.rpartition("/")
        if slash and ".." in location.removeprefix(folder).split("/"):
            raise ValueError(f"the attachment {location} leads out of {folder}/. Take the .. out of the row.")
