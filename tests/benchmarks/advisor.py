"""The advisor's whole evaluation, with the reference script in the model's place, as Markdown."""

import argparse
import asyncio
import logging
import sys
import time
from collections import Counter

from provingfleet.advisor import AdvisorSettings
from provingfleet.sandbox.evaluation import CASES, evaluate, report
from provingfleet.sandbox.llm import ScriptedLlm
from tests.support.reference_advisor import reference


async def one_seed(seed):
    began, llm = time.process_time(), ScriptedLlm(reference).client()
    results = []
    async for each in evaluate(llm, AdvisorSettings(), seed=seed):
        results.append(each)
        print(each.situation, each.points, each.baselines, file=sys.stderr, flush=True)
    scores = report.of_baselines(results) | {"reference": report.of_model(results)}
    for name, each in scores.items():
        parts = " | ".join(f"{points:g}" for points in each.parts.values())
        print(f"| {name} | {seed} | {each.score:.0f}% | {each.right} | {parts} |", flush=True)
    runs, tokens = sum(each.runs for each in results), sum(each.tokens for each in results)
    seconds = time.process_time() - began
    return [
        f"Seed {seed}: {seconds:.0f} CPU-seconds. The reference: {runs} runs, {tokens:,} tokens.",
        *(f"It missed {each.situation}: {each.fault}." for each in results if not each.right),
    ]


async def main(seeds):
    parts = Counter(each.part for each in CASES)
    heads = " | ".join(f"{part.title()} (of {count})" for part, count in parts.items())
    print(f"| Script | Seed | Score | Right (of {len(CASES)}) | {heads} |")
    print("|---" * (4 + len(parts)) + "|")
    notes = [line for seed in seeds for line in await one_seed(seed)]
    print("", *notes, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[0])
    logging.getLogger("provingfleet").addHandler(logging.NullHandler())
    asyncio.run(main(parser.parse_args().seeds))
