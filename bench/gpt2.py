"""GPT-2's tokens a second, one token at a time, beside transformers on PyTorch. Run it by scripts/gpt2 --bench."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache, StaticCache

PROMPT = "The history of computing is the history of"
UNTIMED = 2  # the step that reads the prompt, and the first after it


class Run(NamedTuple):
    tokens: list[int]
    seconds: list[float]  # of each step

    def speed(self) -> float:
        return len(self.seconds[UNTIMED:]) / sum(self.seconds[UNTIMED:])


def run_ours(options: argparse.Namespace, weights: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        settings = ["--device", options.device, "--weights", weights, "--tokens", str(options.tokens), "--endless"]
        command = [options.program, *settings, "--trace", trace, options.folder, PROMPT]
        subprocess.run(command, check=True, capture_output=True)
        saved = load_file(trace)
        return Run(saved["tokens"][-options.tokens :].tolist(), saved["seconds"].tolist())


@torch.inference_mode()  # type: ignore[untyped-decorator]
def run_torch(model: Any, step: Any, cache: Callable[[], Any], prompt: list[int], count: int) -> Run:
    """A bare loop, which is quicker than model.generate. Like ours, it reads each token as it comes."""
    run, past, fresh = Run([], []), cache(), torch.tensor([prompt], device=model.device)
    for index in range(count):
        start = time.perf_counter()
        logits = (step if index else model)(fresh, cache=past, use_cache=True, logits_to_keep=1).logits
        fresh = logits[:, -1:].argmax(-1)
        run.tokens.append(fresh.item())
        run.seconds.append(time.perf_counter() - start)
    return run


def emptied(cache: Any) -> Any:
    cache.reset()
    return cache


def torch_subjects(options: argparse.Namespace, weights: str) -> dict[str, Callable[[], Run]]:
    device = "cpu" if options.device == "cpu" else "cuda"
    dtype = torch.float16 if weights == "f16" else torch.float32
    model = AutoModelForCausalLM.from_pretrained(options.folder, dtype=dtype).to(device).eval()
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # aligned, where the mapped file is not
    prompt = AutoTokenizer.from_pretrained(options.folder).encode(PROMPT)
    subjects: dict[str, Callable[[], Run]] = {
        f"PyTorch {weights}": partial(run_torch, model, model, DynamicCache, prompt, options.tokens)
    }
    if options.compile:
        cache = partial(emptied, StaticCache(config=model.config, max_cache_len=len(prompt) + options.tokens))
        step = torch.compile(model, mode="reduce-overhead" if device == "cuda" else "default")
        subjects[f"torch.compile {weights}"] = partial(run_torch, model, step, cache, prompt, options.tokens)
    return subjects


def shared_start(a: list[int], b: list[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=True)) if x != y), len(a))


def report(runs: dict[str, list[Run]]) -> bool:
    """Prints the table, and tells whether f32 gave PyTorch's tokens."""
    speeds = {name: [run.speed() for run in rounds] for name, rounds in runs.items()}
    base, reference = statistics.median(speeds["PyTorch f32"]), runs["PyTorch f32"][0].tokens
    print("| Subject | Tokens a second | Range | Against PyTorch f32 | Tokens before the first that differs |")
    print("|---|---|---|---|---|")
    for name, rounds in speeds.items():
        median, same = statistics.median(rounds), shared_start(runs[name][0].tokens, reference)
        print(f"| {name} | {median:.0f} | {min(rounds):.0f} to {max(rounds):.0f} | {median / base:.2f} | {same} |")
    return all(run.tokens == reference for run in runs.get("tensorexpr f32", []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the gpt2 example")
    parser.add_argument("folder", help="the model's files")
    parser.add_argument("--device", default=os.environ.get("TE_DEVICE") or "cpu", help="PyTorch uses CUDA for vulkan")
    parser.add_argument("--weights", default="f32,f16,int8")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3, help="the subjects take turns, and the median counts")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile with a static cache")
    options = parser.parse_args()

    formats = options.weights.split(",")
    subjects = torch_subjects(options, "f32") | (torch_subjects(options, "f16") if "f16" in formats else {})
    subjects |= {f"tensorexpr {weights}": partial(run_ours, options, weights) for weights in formats}
    if options.compile:
        for subject in subjects.values():
            subject()
    runs: dict[str, list[Run]] = {name: [] for name in subjects}
    for _ in range(options.rounds):
        for name, subject in subjects.items():
            runs[name].append(subject())
    print(
        f"{options.tokens} tokens on {options.device}; PyTorch {torch.__version__}, {torch.get_num_threads()} threads"
    )
    if not report(runs):
        raise SystemExit("in f32 the tokens differ from PyTorch's")


if __name__ == "__main__":
    main()
