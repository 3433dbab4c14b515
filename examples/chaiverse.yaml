# A role-play release with Chaiverse's fields, on two models from the Hub. The sentiment classifier stands in for a
# reward model of your own, and picks the most cheerful reply.
model_name: storyteller
model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
reward_repo: distilbert/distilbert-base-uncased-finetuned-sst-2-english
reward_max_token_input: 256
generation_params:
  temperature: 1.0
  top_p: 1.0
  top_k: 40
  stopping_words: ["\n", "You:"]
  max_input_tokens: 768
  max_output_tokens: 64
  best_of: 8
formatter:
  memory_template: "{bot_name}'s Persona: {memory}\n####\n"
  prompt_template: "{prompt}\n<START>\n"
  bot_template: "{bot_name}: {message}\n"
  user_template: "{user_name}: {message}\n"
  response_template: "{bot_name}:"
  truncate_by_message: true
