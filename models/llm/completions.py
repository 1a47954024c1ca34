"""What an OpenAI-compatible server sends back, checked, since the client library checks nothing."""

from pydantic import BaseModel, Field, ValidationError

from caifeng.models.llm.prompts import Answer

# Values of finish_reason. With any other, the answer is unfinished. Some servers give none.
FINISHED = {"", "stop", "eos", "eos_token", "stop_sequence", "end_turn", "normal", "complete"}
FILTERED = {"content_filter", "sensitive", "safety", "refusal", "recitation", "prohibited_content"}
BROKEN_OFF = {"insufficient_system_resource", "network_error", "error", "abort"}  # worth another try


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None

    @property
    def ending(self) -> str:
        return (self.finish_reason or "").lower()

    def answer(self) -> Answer:
        text = self.message.content or ""
        if self.message.refusal or self.ending in FILTERED:
            return Answer(text, "refused")
        return Answer(text, None if self.ending in FINISHED else "unfinished")


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)


class Complaint(BaseModel):
    message: str


class ErrorBody(BaseModel):
    error: Complaint


def complaint_in(body: str) -> str:
    """The message of an error in OpenAI's shape, or else the whole body."""
    try:
        return ErrorBody.model_validate_json(body).error.message
    except ValidationError:
        return body
