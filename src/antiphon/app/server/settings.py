"""The `[server]` table."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr

KEY_VARIABLE = "ANTIPHON_API_KEY"


class ServerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    host: str = Field("127.0.0.1", min_length=1)  # an empty one would mean every address
    port: int = Field(8000, ge=0, le=65_535)  # 0 takes any free port
    api_key: SecretStr | None = None
    allowed_origins: tuple[str, ...] = ()  # pages, beside the server's own, that may connect
    workers: int = Field(1, ge=1, le=256)  # processes; each of the limits below is for one of them

    max_calls: int = Field(200, ge=1)  # what one core of the benchmark machine carries cleanly
    max_load: float = Field(1, gt=0)  # of what the core or the local models are measured to carry
    max_lag_ms: float = Field(12, gt=0)  # while the event loop runs later than this, new calls are refused
    max_calls_per_principal: int = Field(20, ge=1)
    max_new_calls_per_s: float = Field(100, gt=0)
    max_message_bytes: int = Field(4 * 2**20, ge=2**14)  # about a minute of audio in one event

    resume_s: float = Field(30, gt=0)  # how long a dropped client's session waits for it
    drain_s: float = Field(300, ge=0)  # how long calls may go on after SIGTERM
