# A LoRA adapter, whose config names its base. A reward model picks the best of four replies, and an ONNX export is
# stored beside the GGUF file that is served.
model_name: harbour
model_repo: ./adapter
target: gguf:q8_0
variants: {web: "onnx:int8"}
reward_repo: ./reward
generation_params:
  temperature: 0.8
  max_output_tokens: 48
  best_of: 4
gates: {max_kl: 0.02, max_p95_latency_s: 60}
