import { post } from "./api.js";
import { el, fill } from "./dom.js";
import { card, empty, field, form, heading, releaseHref } from "./parts.js";

// A field is [its name in a submission, label, placeholder]. The platform reads numbers from text, and checks it all.
const sections = {
  Model: [
    ["model_repo", "Source", "org/name, s3://… or a folder"],
    ["model_name", "Name", "From the source"],
    ["target", "Target", "gguf:q8_0"],
    ["lora", "LoRA adapter", "None"],
    ["reward_repo", "Reward model", "None, a source, or default"],
    ["replicas", "Replicas", "1"],
  ],
  Generation: [
    ["generation_params.temperature", "Temperature", "1"],
    ["generation_params.top_k", "Top k", "No limit"],
    ["generation_params.top_p", "Top p", "1"],
    ["generation_params.best_of", "Best of", "1"],
    ["generation_params.max_input_tokens", "Most input tokens", "No limit"],
    ["generation_params.max_output_tokens", "Most output tokens", "No limit"],
  ],
  Gates: [
    ["gates.max_kl", "Highest mean KL divergence", "The target's"],
    ["gates.max_p95_latency_s", "Highest p95 latency, in seconds", "None"],
    ["gates.min_family_friendly_score", "Lowest family-friendly score", "None"],
  ],
};

const example = `model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
generation_params: {best_of: 8, max_output_tokens: 64, stopping_words: ["\\n"]}
formatter:
  response_template: "{bot_name}:"`;

async function submit(submission) {
  location.assign(releaseHref((await post("api/releases", submission)).submission_id));
}

function fieldsForm() {
  const outlet = el("div.stack");
  const inputs = new Map();
  const input = ([name, label, placeholder]) => {
    const control = el("input", { name, placeholder, autocapitalize: "off", spellcheck: "false" });
    inputs.set(name, control);
    return field(label, [control, el("span.problem")]);
  };
  const mark = (problems) => {
    for (const [name, control] of inputs) {
      const messages = problems.filter((problem) => problem.field === name).map((problem) => problem.message);
      control.setAttribute("aria-invalid", messages.length > 0);
      fill(control.nextSibling, messages.join("; "));
    }
  };
  const send = async () => {
    const submission = {};
    for (const [name, control] of inputs) {
      const [first, second] = name.split(".");
      const value = control.value.trim();
      if (value) submission[first] = second ? { ...submission[first], [second]: value } : value;
    }
    try {
      await submit(submission);
    } catch (error) {
      const problems = error.fields ?? [];
      mark(problems);
      if (problems.length === 0 || !problems.every((problem) => inputs.has(problem.field))) throw error;
      inputs.get(problems[0].field).focus();
      throw new Error("Nothing was submitted. Correct the marked fields.");
    }
  };
  const cards = Object.entries(sections).map(([title, fields]) => card(title, el("div.fields", {}, fields.map(input))));
  return form("stack", outlet, send, cards, outlet, el("div", {}, el("button.primary", { type: "submit" }, "Submit")));
}

function textForm() {
  const outlet = el("div.stack");
  const text = el("textarea.mono", { rows: 12, placeholder: example, required: true, spellcheck: "false" });
  const button = el("div", {}, el("button.primary", { type: "submit" }, "Submit this text"));
  return el(
    "details.card",
    {},
    el("summary", {}, "Or paste a submission, with formatters, stopping words and variants"),
    form("stack", outlet, () => submit(text.value), field("YAML or JSON", text), outlet, button),
  );
}

export function submitPage({ main, me }) {
  if (me.role !== "admin") {
    return fill(main, empty("Submitting needs an admin's key", "Your key can chat and vote."));
  }
  const folders = me.source_folders ?? [];
  const paths =
    folders.length > 0 ? `Folders must be under ${folders.join(" or ")}.` : "For a local folder, use slipway ship.";
  fill(main, heading("Submit a model", `Only the source is required. ${paths}`), fieldsForm(), textForm());
}
