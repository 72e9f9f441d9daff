"""Named set-ups: listing them, switching to one, and what the one in use does to a question."""

from typing import TYPE_CHECKING

from mcphost.api.core import Core
from mcphost.config.profiles import NO_PROFILE, Profile, choose_profile, profile_names
from mcphost.data import Json
from mcphost.errors import McphostError, UsageError

if TYPE_CHECKING:
    from mcphost.api.chats import Chat

__all__ = ["NO_PROFILE", "Profile", "Profiles"]


class Profiles:
    def __init__(self, core: Core) -> None:
        self._core = core

    @property
    def current(self) -> Profile | None:
        return self._core.resolved.profile

    def names(self) -> list[str]:
        return profile_names(self._core.host.config)

    def get(self, name: str) -> Profile | None:
        """None for `none`. Raises UsageError, with a suggestion, if there is no such profile."""
        return choose_profile(self._core.host.config, name)

    def describe(self) -> list[Json]:
        """Each with its `name`, the files that it is `from`, and the keys that it sets, without secrets."""
        from mcphost.setup.in_effect import describe_profiles

        described = describe_profiles(self._core.host.config)
        return [{"name": name} | profile for name, profile in described.items()]

    async def use(self, name: str, chat: "Chat | None" = None) -> None:
        """Switch the whole client. The options that it was given still win, and open chats keep their models.

        `chat` will be resumed with this profile, even if nothing more is said in it.
        """
        from mcphost.api.resuming import used_servers

        await self._core.use_profile(name)
        if chat and chat.id:
            self._core.store.conversations.note_servers(chat.id, used_servers(self._core))

    def of_conversation(self, conversation: str) -> str | None:
        """The name of the profile that it last had."""
        from mcphost.api.resuming import last_used

        used = last_used(self._core, conversation)
        if used is None or used.profile is None:
            return None
        return used.profile.name

    async def restore(self, conversation: str) -> None:
        """Switch to a conversation's profile, or to the client's first if it had none. Raises UsageError if gone."""
        from mcphost.api.resuming import restore_profile

        await restore_profile(self._core, conversation)

    def question(self, prompt: str) -> str:
        """The prompt inside the template, if there is one. Raises UsageError if that needs the fields of a row."""
        options = self._core.resolved.options
        if not options.template:
            return prompt
        from mcphost.batch.formats import Entry
        from mcphost.batch.template import Template

        name = self._name_in_messages("template")
        template = Template(options.template, name)
        if not template.fields:
            raise UsageError(f"{name} has no {{prompt}}, so the question would be left out. Put one in.")
        for field in template.fields:
            if field.lower() != "prompt":
                raise UsageError(
                    f"{name} has the field {{{field}}}, and `ask` can fill only {{prompt}}."
                    " Use `batch`, with a row that has that field."
                )
        return template.fill(Entry(1, {"prompt": prompt}, b""))

    def schema(self) -> Json | None:
        """What answers must meet where no other schema is given."""
        path = self._core.resolved.options.schema
        if not path:
            return None
        from mcphost.api.schemas import read_schema_file

        try:
            return read_schema_file(path)
        except McphostError as error:
            raise UsageError(f"{self._name_in_messages('schema')} cannot be used. {error}") from None

    def _name_in_messages(self, key: str) -> str:
        if self.current is None or getattr(self._core.options, key):
            return f"The {key}"
        return f"The {key} of the profile '{self.current.name}'"
