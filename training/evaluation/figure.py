"""One row of the report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    samples: int
    real_photos: float | None
    real_samples: int | None
    against: str

    def row(self) -> str:
        real = "" if self.real_photos is None else f"{self.real_photos:.4g}"
        cells = self.measure, f"{self.value:.4g}", self.samples, real, self.real_samples or "", self.against
        return f"| {' | '.join(map(str, cells))} |"
