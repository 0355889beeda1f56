"""The four tools. A call never raises for the agent's mistake: the mistake is the result.

All but search answer from what was gathered with the region, so they need no network.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from urbangrid.catalog import Indicator
from urbangrid.chat import Message, Picture, Tool, ToolCall
from urbangrid.config.profile import Modality, ToolName
from urbangrid.profile.places import WGS84
from urbangrid.profile.region import Region
from urbangrid.profile.safeguards import as_data
from urbangrid.provenance import Gap

IMAGE_TOOLS = frozenset({"crop_and_zoom", "historical_imagery"})
_SMALLEST_CROP = 4
_SNIPPET_CHARACTERS = 400


class Document(NamedTuple):
    title: str
    url: str
    text: str


Search = Callable[[str], Sequence[Document]]
"""Raises `Gap` where a query cannot be answered, as when offline."""


class Fault(StrEnum):
    UNKNOWN_TOOL = "unknown_tool"
    WRONG_MODALITY = "wrong_modality"
    BAD_ARGUMENTS = "bad_arguments"
    OVER_LIMIT = "over_limit"
    UNAVAILABLE = "unavailable"
    """The call was sound, but there is no data for it."""


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class Query(_Arguments):
    query: str = Field(min_length=1, max_length=300, description="Words to search for.")


class Crop(_Arguments):
    bbox_2d: list[int] = Field(min_length=4, max_length=4, description="Left, top, right, bottom in pixels.")


class Position(_Arguments):
    latitude: float = Field(ge=-90, le=90)
    longitude: float = Field(ge=-180, le=180)


_DECLARED: dict[ToolName, tuple[type[_Arguments], str]] = {
    "search_web": (Query, "Search for background on a place, such as its economy and land use."),
    "crop_and_zoom": (Crop, "Enlarge a part of the satellite image."),
    "nightlight": (Position, "Get the region's mean brightness at night, in nW/cm2/sr."),
    "historical_imagery": (Position, "Get satellite images of the region from 2015 and 2020."),
}


def _declare(name: ToolName) -> Tool:
    arguments, description = _DECLARED[name]
    schema = arguments.model_json_schema()
    # Titles only repeat the names, and every prompt would pay for them.
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    return Tool(name, description, schema)


TOOLS = {name: _declare(name) for name in _DECLARED}


@dataclass(frozen=True)
class Step:
    """A call and what came of it."""

    call: ToolCall
    result: dict[str, Any]
    images: tuple[Image.Image, ...] = ()
    fault: Fault | None = None

    @classmethod
    def refused(cls, call: ToolCall, fault: Fault, reason: str) -> "Step":
        return cls(call, {"error": as_data(reason)}, fault=fault)

    @property
    def message(self) -> Message:
        return Message.tool(
            self.call, json.dumps(self.result, ensure_ascii=False), *map(Picture.of, self.images)
        )

    def summary(self) -> dict[str, Any]:
        call = self.call
        return {"tool": call.name, "arguments": call.arguments, "result": self.result, "fault": self.fault}


class _Refusal(Exception):
    pass


@dataclass(frozen=True)
class Task:
    """One agent's question: the target in a region, from one modality and the tools on offer."""

    region: Region
    modality: Modality
    target: Indicator
    tools: tuple[ToolName, ...] = ()
    search: Search | None = None

    def call(self, call: ToolCall) -> Step:
        if call.name in IMAGE_TOOLS and self.modality != "satellite":
            return Step.refused(call, Fault.WRONG_MODALITY, f"{call.name} works only on a satellite image")
        name = next((tool for tool in self.tools if tool == call.name), None)
        if name is None:
            reason = f"there is no tool {call.name[:60]!r}; you have: {', '.join(self.tools) or 'none'}"
            return Step.refused(call, Fault.UNKNOWN_TOOL, reason)
        try:
            arguments = _DECLARED[name][0].model_validate_json(call.arguments)
            result, images = getattr(self, f"_{name}")(arguments)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))[:60] or "arguments"
            return Step.refused(call, Fault.BAD_ARGUMENTS, f"{where}: {problem['msg']}")
        except _Refusal as refusal:
            return Step.refused(call, Fault.BAD_ARGUMENTS, str(refusal))
        except Gap:
            return Step.refused(call, Fault.UNAVAILABLE, f"{name} has nothing for this request")
        return Step(call, result, tuple(images))

    def usual_call(self, name: ToolName) -> ToolCall:
        """The obvious way to call a tool, for agents that write no text."""
        region = self.region
        arguments: dict[str, Any] = {
            "latitude": round(region.lat, 4),
            "longitude": round(longitude(region), 4),
        }
        if name == "search_web":
            given = None if "text" in region.figures else region.text
            place = region.address or given or f"{region.lat:.2f}, {longitude(region):.2f}"
            arguments = {"query": as_data(place.removeprefix("near "), self.target)[:200]}
        elif name == "crop_and_zoom":
            width, height = region.picture(region.satellite).open().size
            arguments = {"bbox_2d": [width // 4, height // 4, 3 * width // 4, 3 * height // 4]}
        return ToolCall(name, json.dumps(arguments, ensure_ascii=False), f"call_{name}")

    def _search_web(self, arguments: Query) -> tuple[dict[str, Any], list[Image.Image]]:
        assert self.search
        documents = [
            {
                key: as_data(text, self.target)[:_SNIPPET_CHARACTERS]
                for key, text in document._asdict().items()
            }
            for document in self.search(arguments.query)
        ]
        return {"documents": documents}, []

    def _crop_and_zoom(self, arguments: Crop) -> tuple[dict[str, Any], list[Image.Image]]:
        image = self.region.picture(self.region.satellite).open().convert("RGB")
        left, top, right, bottom = arguments.bbox_2d
        width, height = right - left, bottom - top
        if min(left, top) < 0 or right > image.width or bottom > image.height:
            raise _Refusal(f"bbox_2d must lie within the image's {image.width} x {image.height} pixels")
        if min(width, height) < _SMALLEST_CROP:
            raise _Refusal(f"bbox_2d is left, top, right, bottom, at least {_SMALLEST_CROP} pixels apart")
        zoom = min(image.width / width, image.height / height)
        size = (round(width * zoom), round(height * zoom))
        enlarged = image.crop((left, top, right, bottom)).resize(size, Image.Resampling.BICUBIC)
        return {"zoom": round(zoom, 1)}, [enlarged]

    def _nightlight(self, position: Position) -> tuple[dict[str, Any], list[Image.Image]]:
        self._must_be_here(position)
        return {"radiance": float(f"{self.region.nightlight:.3g}")}, []

    def _historical_imagery(self, position: Position) -> tuple[dict[str, Any], list[Image.Image]]:
        self._must_be_here(position)
        years = sorted(self.region.history)
        images = [self.region.picture(self.region.history[year]).open() for year in years]
        return {"years": list(map(int, years))}, images

    def _must_be_here(self, position: Position) -> None:
        region = self.region
        if WGS84.inv(region.lon, region.lat, position.longitude, position.latitude)[2] > region.radius_m:
            raise _Refusal(
                f"that point is outside the region, which is at latitude {region.lat:.4f}, "
                f"longitude {longitude(region):.4f}"
            )


def longitude(region: Region) -> float:
    return (region.lon + 180) % 360 - 180


def usable_tools(region: Region, modality: Modality, wanted: Sequence[ToolName]) -> tuple[ToolName, ...]:
    """Those of the `wanted` that suit the modality and have data for the region."""
    lacking = {"nightlight": region.nightlight is None, "historical_imagery": not region.history}
    return tuple(
        name
        for name in wanted
        if not lacking.get(name) and (modality == "satellite" or name not in IMAGE_TOOLS)
    )
