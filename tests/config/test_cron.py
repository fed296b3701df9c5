import random

from gapwright.config.cron import prefect_accepts


def test_cron_is_judged_as_prefect_judges_it():
    from prefect.client.schemas.schedules import CronSchedule  # Late, so that it has its own home.

    def prefect_takes(cron):
        try:
            return CronSchedule(cron=cron).cron == cron
        except Exception:
            return False

    fields = "0 5 7 31 60 */15 */0 1-5 5-1 1,2 L 5L L5 15W 5#2 5#6 ? R H SAT-SUN mon DEC x - 1/2"
    draw, fields = random.Random(0), ["*"] * 40 + fields.split()
    crons = [" ".join(draw.choices(fields, k=draw.choice([4, 5, 5, 5, 6, 7]))) for _ in range(2000)]
    crons += ["0 2 * * 5L", "0 2 * * SAT-SUN", "0 0 30 2 *", "@daily", "@reboot", ""]
    assert [cron for cron in crons if prefect_accepts(cron) != prefect_takes(cron)] == []
    assert 100 < sum(map(prefect_accepts, crons)) < 1900
