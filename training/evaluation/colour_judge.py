"""Judges a picture's main colour. It shares no code and no method with the colour detector."""

import re

import torch
from PIL import ImageColor
from torch import Tensor

# Each pixel takes the name of the nearest of these CSS colours, in OKLab. "" is not a petal.
SWATCHES = {
    "red": "red firebrick darkred crimson",
    "orange": "darkorange coral chocolate sandybrown",
    "yellow": "yellow gold khaki goldenrod",
    "blue": "blue royalblue cornflowerblue steelblue lightskyblue",
    "purple": "purple darkorchid mediumpurple rebeccapurple mediumorchid indigo slateblue",
    "pink": "pink hotpink deeppink palevioletred violet mediumvioletred lightcoral",
    "white": "white lightgray beige silver",
    "": "black darkslategray dimgray gray darkgreen darkolivegreen olivedrab olive forestgreen "
    "seagreen darkseagreen yellowgreen darkkhaki saddlebrown #402818 #203018",
}
NAMES = [name for name in SWATCHES if name]
_ANY = "|".join(NAMES)


def petal_colour_in(sentence: str) -> str | None:
    """Return the colour of "red petals" or "petals that are red", if no other can be the petals'."""
    text = sentence.lower()
    text = re.sub(rf"\b({_ANY}) (stamens?|cent(er|re)s?|pistils?|stigmas?|anthers?)\b", "", text)
    named = set(re.findall(rf"\b({_ANY})\b", text))
    said = re.search(rf"\b({_ANY}) (\w+ )?petals\b|\bpetals (that )?are ({_ANY})\b", text)
    return named.pop() if said and len(named) == 1 else None


def _oklab(rgb: Tensor) -> Tensor:
    """Ottosson 2020, with lightness halved, since shade says little of a colour's name."""
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    cones = torch.tensor([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
    axes = torch.tensor([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
    return (linear @ cones.T) ** (1 / 3) @ axes.T * torch.tensor([0.5, 1, 1])


def colour_shares(thumbnails: Tensor) -> Tensor:
    """Return (picture, name): each name's share of the middle three quarters of 32 px pictures."""
    listed = [(i, css) for i, names in enumerate(SWATCHES.values()) for css in names.split()]
    swatches = _oklab(torch.tensor([ImageColor.getrgb(css) for _, css in listed]) / 255)
    owners = torch.eye(len(SWATCHES))[[i for i, _ in listed]]
    pixels = _oklab(thumbnails[:, :, 4:-4, 4:-4].flatten(2).transpose(1, 2))
    return torch.stack([owners[torch.cdist(each, swatches).argmin(1)].mean(0) for each in pixels])


def main_colours(thumbnails: Tensor) -> list[str]:
    return [NAMES[i] for i in colour_shares(thumbnails)[:, : len(NAMES)].argmax(1)]
