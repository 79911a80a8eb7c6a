"""Model profiles: YAML files that name a model's weights, its engine, and its image conventions."""

import difflib
import os
from enum import Enum
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from edge_vla_common.config.files import StrictModel, read_yaml, require_known_format, validate
from edge_vla_common.errors import ConfigurationError, InputError
from edge_vla_reasoning.backends.endpoint import check_endpoint

PROFILE_FOLDER = Path(__file__).parents[1] / "models"


class EngineKind(str, Enum):
    """What runs the model. All but ``HTTP`` run it in the reasoning process."""

    EMBEDDED = "embedded"
    TRANSFORMERS = "transformers"
    TRTLLM = "trtllm"
    HTTP = "http"


class Dialect(str, Enum):
    """The kind of model server. All have OpenAI's chat API, but differ in how to pass a schema."""

    TRTLLM_SERVE = "trtllm-serve"
    EDGELLM = "edgellm"
    VLLM = "vllm"
    LLAMACPP = "llamacpp"
    OLLAMA = "ollama"
    OPENAI = "openai"


class Coordinates(str, Enum):
    """A model's unit for points: pixels of the image sent, or thousandths of its sides."""

    PIXELS = "pixels"
    THOUSANDTHS = "0-1000"


class Vision(StrictModel):
    """A model's image conventions. One token covers a square whose side is ``token_px``."""

    coordinates: Coordinates
    token_px: int = Field(ge=1, le=256)
    min_tokens: int = Field(default=4, ge=1, le=16384)
    max_tokens: int = Field(ge=1, le=16384)

    @model_validator(mode="after")
    def _check_limits(self) -> "Vision":
        if self.min_tokens > self.max_tokens:
            raise ValueError("min_tokens is over max_tokens")
        return self


class Server(StrictModel):
    """A model server's kind and URL, and the name under which it serves the model."""

    dialect: Dialect
    endpoint: str
    model_name: str = Field(min_length=1)
    api_key_variable: str = Field(default="", pattern=r"^([A-Za-z_][A-Za-z0-9_]*)?$")

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str) -> str:
        try:
            return check_endpoint(endpoint)
        except InputError as error:
            raise ValueError(error.message) from error


class EmbeddedSettings(StrictModel):
    """Settings of the embedded models. Margins are in logits, calibrated for the default model."""

    model: str = Field(
        default="google/siglip2-base-patch16-224",
        min_length=1,
        description="Hub name or folder of a fixed-resolution SigLIP2 model.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="Where SigLIP2 runs. 'auto' takes a GPU if there is one."
    )
    precision: Literal["auto", "float32"] = Field(
        default="auto",
        description="'auto' quantises SigLIP2's linear layers to int8 on an x86 CPU.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads. 0 uses one per core, up to 8."
    )
    absence_margin: float = Field(
        default=3.0,
        ge=0.0,
        description="How far below a good fit a name may score and still match. Lower values "
        "give 'not found' more often.",
    )
    ambiguity_margin: float = Field(
        default=1.5,
        ge=0.0,
        description="How far the best match must lead the next. Higher values ask more often.",
    )
    question_lifetime_s: float = Field(
        default=300.0, gt=0.0, description="How long a question waits for its answer."
    )


class ModelProfile(StrictModel):
    """One model on one back end. docs/models.md describes the keys."""

    format: Literal[1]
    name: str
    description: str = ""
    license: str = "not stated"
    engine: EngineKind
    weights: str = ""
    weight_files: tuple[str, ...] = ()
    vision: Vision | None = None
    text_only: bool = False
    server: Server | None = None
    embedded: EmbeddedSettings = EmbeddedSettings()

    @model_validator(mode="after")
    def _check_sections(self) -> "ModelProfile":
        if self.text_only and (self.engine is not EngineKind.HTTP or self.vision):
            raise ValueError("'text_only' needs 'engine: http', and takes no 'vision'")
        if self.engine is not EngineKind.EMBEDDED and not (self.vision or self.text_only):
            raise ValueError(
                "a generative model needs 'vision', with its coordinate convention, or 'text_only'"
            )
        if (self.engine is EngineKind.HTTP) != (self.server is not None):
            raise ValueError("'server' goes with 'engine: http', and each needs the other")
        if self.engine in (EngineKind.TRANSFORMERS, EngineKind.TRTLLM) and not self.weights:
            raise ValueError("'weights' must name a model on the hub or a folder")
        if self.engine is EngineKind.EMBEDDED and self.weights:
            raise ValueError("the embedded model's weights are named by 'embedded: {model: ...}'")
        return self

    @property
    def recogniser(self) -> "ModelProfile":
        """The profile of the model that looks at pictures: the embedded one, for a text model."""
        if not self.text_only:
            return self
        name, engine = EngineKind.EMBEDDED.value, EngineKind.EMBEDDED
        return ModelProfile(format=1, name=name, engine=engine, embedded=self.embedded)

    def endpoint_for(self, override: str = "") -> str:
        """The validated URL to use: ``override`` if given. Empty for an in-process model."""
        if self.server is not None:
            return check_endpoint(override) if override else self.server.endpoint
        if override:
            raise InputError(
                f"The model '{self.name}' runs in process and takes no endpoint. Leave the "
                "endpoint out, or choose a served model such as qwen2.5-vl-3b-vllm."
            )
        return ""


def profile_names() -> list[str]:
    """The names of the profiles that ship with Edge-VLA."""
    names = sorted(path.stem for path in PROFILE_FOLDER.glob("*.yaml"))
    if not names:
        raise ConfigurationError(
            f"No model profile is installed in {PROFILE_FOLDER}. Build again from a checkout that "
            "keeps symbolic links."
        )
    return names


def load_model_profile(name_or_path: str | Path) -> ModelProfile:
    """Read a built-in profile by name, or a user's own by path, or raise `InputError`."""
    given, names = str(name_or_path), profile_names()
    is_file = os.path.isfile(given)  # noqa: PTH113 (`Path.is_file` raises for an overlong name.)
    if given in names:
        path = PROFILE_FOLDER / f"{given}.yaml"
    elif "/" in given or given.lower().endswith((".yaml", ".yml")) or is_file:
        path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    else:
        close = difflib.get_close_matches(given.lower(), names, n=1)
        hint = f" Did you mean '{close[0]}'?" if close else ""
        raise InputError(
            f"There is no model profile {given!r:.80}.{hint} Give the path of a profile, or one "
            f"of: {', '.join(names)}."
        )
    data: dict[str, Any] = {"name": path.stem, **read_yaml(path, "model profile")}
    require_known_format(data.get("format"), 1, f"model profile {path}")
    section: Any  # Paths to weights are relative to the profile's file.
    for section, key in ((data, "weights"), (data.get("embedded"), "model")):
        folder = section.get(key) if isinstance(section, dict) else None
        if isinstance(folder, str) and folder.startswith(("./", "../", "~/")):
            section[key] = str((path.parent / Path(folder).expanduser()).resolve())
    return validate(ModelProfile, data, f"model profile {path}")
