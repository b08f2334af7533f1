"""The [telemetry] table."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class TelemetrySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    wait_objective_ms: int | None = Field(default=None, gt=0)
    stop_objective_ms: int | None = Field(default=None, gt=0)
    otlp_endpoint: str | None = Field(default=None, pattern=r"^https?://[^\s/]+\S*$", repr=False)
    capture_content: bool = False
    log_format: Literal["auto", "text", "json"] = "auto"
    log_level: Literal["debug", "info", "warning", "error"] = "warning"
