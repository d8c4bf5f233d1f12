"""GPT-2's tokens a second, one token at a time, beside transformers on PyTorch. Run it by scripts/gpt2 --bench."""

import argparse
import inspect
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer, DynamicCache, StaticCache

PROMPT = "The history of computing is the history of"
UNTIMED = 2  # the step that reads the prompt, and the first after it


class Run(NamedTuple):
    tokens: list[int]
    seconds: list[float]  # of each step

    def speed(self) -> float:
        return len(self.seconds[UNTIMED:]) / sum(self.seconds[UNTIMED:])


Subject = Callable[[], Run]


def with_random_weights(published: str, folder: str) -> str:
    """Fills a folder with the published config and tokenizer, and seeded weights of the same names and shapes."""
    for path in [*Path(published).glob("*.json"), Path(published, "merges.txt")]:
        shutil.copyfile(path, Path(folder, path.name))
    torch.manual_seed(0)
    model = AutoModel.from_config(AutoConfig.from_pretrained(folder), dtype=torch.float32)
    save_file(model.state_dict(), Path(folder, "model.safetensors"), {"format": "pt"})
    return folder


def run_ours(options: argparse.Namespace, weights: str) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        settings = ["--device", options.device, "--weights", weights, "--tokens", str(options.tokens), "--endless"]
        command = [options.program, *settings, "--trace", trace, options.folder, PROMPT]
        process = subprocess.run(command, check=False, capture_output=True)
        if process.returncode:
            raise RuntimeError(f"status {process.returncode}: {process.stderr.decode(errors='replace')}")
        saved = load_file(trace)
        return Run(saved["tokens"][-options.tokens :].tolist(), saved["seconds"].tolist())


def cache_keyword(model: Any) -> str:
    """It differs between versions of transformers, which ignore a keyword that they do not know."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


@torch.inference_mode()  # type: ignore[untyped-decorator]
def run_torch(model: Any, step: Any, cache: Callable[[], Any], prompt: list[int], count: int) -> Run:
    """A bare loop, which is quicker than model.generate. Like ours, it reads each token and never stops early."""
    run, fresh = Run([], []), torch.tensor([prompt], device=model.device)
    settings = {cache_keyword(model): cache(), "use_cache": True, "logits_to_keep": 1}
    for index in range(count):
        start = time.perf_counter()
        logits = (step if index else model)(fresh, **settings).logits
        fresh = logits[:, -1:].argmax(-1)
        run.tokens.append(fresh.item())
        run.seconds.append(time.perf_counter() - start)
    return run


def emptied(cache: Any) -> Any:
    cache.reset()
    return cache


def torch_subjects(options: argparse.Namespace, weights: str) -> dict[str, Subject]:
    device = "cpu" if options.device == "cpu" else "cuda"
    dtype = torch.float16 if weights == "f16" else torch.float32
    model = AutoModelForCausalLM.from_pretrained(options.folder, dtype=dtype).to(device).eval()
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # aligned, where the mapped file is not
    prompt = AutoTokenizer.from_pretrained(options.folder).encode(PROMPT)
    subjects: dict[str, Subject] = {
        f"PyTorch {weights}": partial(run_torch, model, model, DynamicCache, prompt, options.tokens)
    }
    if options.compile:
        cache = partial(emptied, StaticCache(config=model.config, max_cache_len=len(prompt) + options.tokens))
        step = torch.compile(model, mode="reduce-overhead" if device == "cuda" else "default")
        subjects[f"torch.compile {weights}"] = partial(run_torch, model, step, cache, prompt, options.tokens)
    return subjects


def measure(subjects: dict[str, Subject], rounds: int) -> dict[str, list[Run]]:
    """The first turn of each subject compiles and warms up, and is not counted. A subject that fails is left out."""
    runs: dict[str, list[Run]] = {name: [] for name in subjects}
    for turn in range(rounds + 1):
        for name in list(runs):
            try:
                runs[name].append(subjects[name]())
                print(
                    f"{f'round {turn}' if turn else 'warm-up'}: {name}, {runs[name][-1].speed():.0f}", file=sys.stderr
                )
            except Exception:
                print(f"{name} failed:", traceback.format_exc(), file=sys.stderr)
                del runs[name]
    return {name: turns[1:] for name, turns in runs.items()}


def describe(options: argparse.Namespace) -> str:
    hardware = f"{torch.get_num_threads()} threads" if options.device == "cpu" else torch.cuda.get_device_name()
    weights = "random" if options.random_weights else "the folder's"
    versions = f"PyTorch {torch.__version__}, transformers {transformers.__version__}"
    return f"{options.tokens} tokens on {options.device}, with {weights} weights; {versions}, {hardware}"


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


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the gpt2 example")
    parser.add_argument("folder", help="the model's files")
    parser.add_argument("--device", default=os.environ.get("TE_DEVICE") or "cpu", help="PyTorch uses CUDA for vulkan")
    parser.add_argument("--weights", default="f32,f16,int8")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3, help="the subjects take turns, and the median counts")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile with a static cache")
    parser.add_argument("--random-weights", action="store_true", help="the folder then needs no model.safetensors")
    options = parser.parse_args()
    if options.tokens <= UNTIMED or options.rounds < 1:
        parser.error(f"--tokens must be above {UNTIMED}, and --rounds positive")
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error(f"on {options.device} the peer is PyTorch on CUDA, which finds no GPU")
    return options


def compare(options: argparse.Namespace) -> None:
    formats = options.weights.split(",")
    subjects = torch_subjects(options, "f32") | (torch_subjects(options, "f16") if "f16" in formats else {})
    subjects |= {f"tensorexpr {weights}": partial(run_ours, options, weights) for weights in formats}
    runs = measure(subjects, options.rounds)
    print(describe(options))
    if "PyTorch f32" in runs and not report(runs):
        raise SystemExit("in f32 the tokens differ from PyTorch's")
    if failed := subjects.keys() - runs.keys():
        raise SystemExit(f"failed: {', '.join(sorted(failed))}")


def main() -> None:
    options = parse_options()
    torch.set_float32_matmul_precision("highest")
    with tempfile.TemporaryDirectory() as scratch:
        if options.random_weights:
            options.folder = with_random_weights(options.folder, scratch)
        compare(options)


if __name__ == "__main__":
    main()
