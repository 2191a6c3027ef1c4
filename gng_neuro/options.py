"""The base of every group of settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from gng_neuro.errors import InputError, suggestion


class Options(BaseModel):
    """Frozen, validated settings. Each field's docstring feeds `gng-neuro init` and the reference."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                hint = suggestion(key, cls.model_fields) or f" Known: {', '.join(cls.model_fields)}."
                raise ValueError(f"there is no setting '{key}'.{hint}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str = "Settings") -> Self:
        """Validate values, and word any fault for the user."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".lstrip(
                    ": "
                )
                for fault in error.errors()
            ]
            raise InputError(f"{source}: {'; '.join(faults)}") from None
