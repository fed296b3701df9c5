"""Generate data/bike_rentals.csv. Every value in it is synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd


def station_table(name: str, demand: float, random: np.random.Generator) -> pd.DataFrame:
    time = pd.date_range("2026-06-01", periods=14 * 24, freq="h")
    hour, size = time.hour.to_numpy(), len(time)
    cloud = np.convolve(random.normal(size=size), np.ones(12), "same") / 3.5
    temperature = 17 - 5 * np.cos((hour - 3) * np.pi / 12) - 2 * cloud + random.normal(0, 0.4, size)
    wind = random.gamma(4, 1, size)
    is_weekend = time.day_of_week >= 5
    rush = np.exp(-((hour - 8) ** 2) / 3) + np.exp(-((hour - 17) ** 2) / 5)
    expected = demand * (0.1 + np.where(is_weekend, 0.4, 1) * rush) * np.exp(-0.3 * cloud)
    return pd.DataFrame(
        {
            "time": time,
            "station": name,
            "weekend": is_weekend,
            "weather": np.select([cloud > 1, cloud > 0], ["rain", "cloudy"], "clear"),
            "temperature": temperature.round(1),
            "humidity": pd.array(
                np.clip(110 - 2.5 * temperature + 6 * cloud, 0, 100).round(), "Int64"
            ),
            "wind_speed": wind.round(1),
            "wind_gust": (wind * random.uniform(1.2, 1.9, size)).round(1),
            "promotion": random.choice(["commuter", "student", "visitor"], size),
            "rentals": pd.array(random.poisson(expected), "Int64"),
        }
    )


def main() -> None:
    random = np.random.default_rng(0)
    stations = [station_table("Harbour", 60, random), station_table("Park", 35, random)]
    table = pd.concat(stations, ignore_index=True)
    shares = {"weather": 0.04, "temperature": 0.06, "wind_speed": 0.05, "rentals": 0.01}
    for column, share in (shares | {"wind_gust": 0.55, "promotion": 0.8}).items():
        table[column] = table[column].mask(random.random(len(table)) < share)
    table.loc[random.random(len(table)) < 0.05, "humidity"] = -999  # The sensor's error code.
    table.loc[100:107, "temperature"] = np.nan  # An outage too long to interpolate.
    table.to_csv(
        Path(__file__).parents[1] / "data" / "bike_rentals.csv", index=False, lineterminator="\n"
    )


if __name__ == "__main__":
    main()
