"""The base classes of the tools, and input validation."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, ValidationError

from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError, get_first_validation_error
from appliance.runs.caller import Caller
from appliance.runs.registry import RunRegistry
from appliance.tools import schema
from appliance.tools.reply import Reply

RunId = Annotated[str, Field(pattern=r"^[\w.:@/=+-]{1,128}$")]


class Tool(ApiModel):
    """A subclass's docstring is the description that a model reads on every turn."""

    name: ClassVar[str]
    read_only: ClassVar[bool] = False
    destructive: ClassVar[bool] = False

    run_id: RunId = "default"

    @classmethod
    def get_description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def get_input_schema(cls) -> dict[str, Any]:
        return schema.build_compact_schema(cls)

    async def call(self, runs: RunRegistry, caller: Caller) -> Reply:
        raise NotImplementedError


class PageTool(Tool):
    page_id: str | None = Field(None, max_length=32)


def validate_input[T: ApiModel](model: type[T], fields: dict[str, Any], location: str) -> T:
    """Raises InputError, prefixed with `location`, for the first invalid field."""
    try:
        return model.model_validate(fields, by_name=False)
    except ValidationError as error:
        name, problem = get_first_validation_error(error)
        if error.errors()[0]["type"] == "extra_forbidden":
            problem = (
                f"there is no such field. Use one of: {', '.join(schema.list_sibling_fields(model, name))}"
            )
        elif error.errors()[0]["type"] == "model_type":
            field_names = ", ".join(schema.list_sibling_fields(model, f"{name}."))
            problem = f"the value must be an object, with fields from: {field_names}"
        raise InputError(f"{location}: {f'{name[:100]}: ' if name else ''}{problem}.") from error
