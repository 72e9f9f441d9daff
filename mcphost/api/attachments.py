"""What a front end needs to attach files and resources."""

from mcphost.agent.attachments import Attachment, Attachments, Name, Source, of_file, of_resource

__all__ = ["Attachment", "Attachments", "Name", "Source", "of_file", "of_resource"]
