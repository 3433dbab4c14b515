#include "model/families/encoders.h"

namespace slipway::families {
namespace {

constexpr BufferRule encoder_buffers[] = {{"embeddings.position_ids", "a list of the positions"},
                                          {"embeddings.token_type_ids", "a list of zeros"}};

Encoder bert() {
  static constexpr TensorRule rules[] = {
      {"embeddings.word_embeddings", Role::token_embedding},
      {"embeddings.position_embeddings", Role::position_embedding},
      {"embeddings.token_type_embeddings", Role::segment_embedding},
      {"embeddings.LayerNorm", Role::output_norm},
      {"classifier", Role::output_head},
      {"encoder.layer.{}.attention.self.query", Role::query},
      {"encoder.layer.{}.attention.self.key", Role::key},
      {"encoder.layer.{}.attention.self.value", Role::value},
      {"encoder.layer.{}.attention.output.dense", Role::attention_output},
      {"encoder.layer.{}.attention.output.LayerNorm", Role::mlp_norm},
      {"encoder.layer.{}.intermediate.dense", Role::mlp_up},
      {"encoder.layer.{}.output.dense", Role::mlp_down},
      {"encoder.layer.{}.output.LayerNorm", Role::attention_norm},
  };
  const Architecture body{
      .model_type = "bert",
      .model_class = "BertForSequenceClassification",
      .defaults = {.vocabulary_size = 30522,
                   .context_length = 512,
                   .layers = 12,
                   .width = 768,
                   .heads = 12,
                   .mlp_width = 3072,
                   .segment_types = 2,
                   .bidirectional = true,
                   .norm = Norm::layer,
                   .norm_epsilon = 1e-12F,
                   .normalizes_residual = true,
                   .positions = Positions::learned,
                   .activation = Activation::gelu,
                   .qkv_bias = true,
                   .attention_output_bias = true,
                   .mlp_bias = true},
      .sizes = {{"vocab_size", &ModelSpec::vocabulary_size},
                {"max_position_embeddings", &ModelSpec::context_length},
                {"num_hidden_layers", &ModelSpec::layers},
                {"hidden_size", &ModelSpec::width},
                {"num_attention_heads", &ModelSpec::heads},
                {"intermediate_size", &ModelSpec::mlp_width},
                {"type_vocab_size", &ModelSpec::segment_types}},
      .epsilon_key = "layer_norm_eps",
      .activation_key = "hidden_act",
      .fixed_options = {{"is_decoder", false}, {"add_cross_attention", false}},
      .naming = {"bert.", rules, encoder_buffers},
  };
  return {body, {Pooler::tanh, "bert.pooler.dense", "classifier", true, "cls."}};
}

Encoder distilbert() {
  static constexpr TensorRule rules[] = {
      {"embeddings.word_embeddings", Role::token_embedding},
      {"embeddings.position_embeddings", Role::position_embedding},
      {"embeddings.LayerNorm", Role::output_norm},
      {"classifier", Role::output_head},
      {"transformer.layer.{}.attention.q_lin", Role::query},
      {"transformer.layer.{}.attention.k_lin", Role::key},
      {"transformer.layer.{}.attention.v_lin", Role::value},
      {"transformer.layer.{}.attention.out_lin", Role::attention_output},
      {"transformer.layer.{}.sa_layer_norm", Role::mlp_norm},
      {"transformer.layer.{}.ffn.lin1", Role::mlp_up},
      {"transformer.layer.{}.ffn.lin2", Role::mlp_down},
      {"transformer.layer.{}.output_layer_norm", Role::attention_norm},
  };
  Architecture body = bert().body;
  body.model_type = "distilbert";
  body.model_class = "DistilBertForSequenceClassification";
  body.defaults.layers = 6;
  body.defaults.segment_types = 0;
  body.sizes = {{"vocab_size", &ModelSpec::vocabulary_size},
                {"max_position_embeddings", &ModelSpec::context_length},
                {"n_layers", &ModelSpec::layers},
                {"dim", &ModelSpec::width},
                {"n_heads", &ModelSpec::heads},
                {"hidden_dim", &ModelSpec::mlp_width}};
  body.size_aliases = {{"num_hidden_layers", &ModelSpec::layers},
                       {"hidden_size", &ModelSpec::width},
                       {"num_attention_heads", &ModelSpec::heads}};
  body.epsilon_key = {};
  body.activation_key = "activation";
  body.fixed_options = {};
  body.naming = {"distilbert.", rules, encoder_buffers};
  return {body, {Pooler::relu, "pre_classifier", "classifier", true, "vocab_"}};
}

}  // namespace

std::span<const Encoder> encoders() {
  static const Encoder all[] = {bert(), distilbert()};
  return all;
}

}  // namespace slipway::families
