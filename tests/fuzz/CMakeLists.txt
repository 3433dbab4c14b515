# targets/NAME.cpp becomes the program fuzz_NAME. They link only with the preset `fuzz`; the other presets define them
# so that clang-tidy reads them.

# The parsers and what they call, without the layers between. Each group is compiled as one unit.
add_library(fuzzed STATIC)
set_target_properties(fuzzed PROPERTIES UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
function(add_fuzzed group)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  list(TRANSFORM ARGN APPEND .cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "base/(http_client|program_call|staged_output|subprocess|url)")
  target_sources(fuzzed PRIVATE ${sources})
  if(group STREQUAL kernels)  # They parse nothing, and are the dearest to instrument.
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
  else()
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endif()
endfunction()
add_fuzzed(base base/*)
add_fuzzed(kernels kernels/block_decoders kernels/block_encoders kernels/codecs kernels/deviation)
add_fuzzed(tensor tensor/*)
add_fuzzed(model model/* model/families/*)
add_fuzzed(jinja text/chat_template text/jinja/[a-o]*)
add_fuzzed(jinja_rest text/jinja/[p-z]*)  # The two parsers have private names in common.
add_fuzzed(tokenizer text/guessed_ends text/tokenizer* text/tokenizer/*)
add_fuzzed(torch formats/torch/*)
add_fuzzed(zero formats/zero/*)
add_fuzzed(safetensors formats/* formats/safetensors/*)
add_fuzzed(gguf formats/gguf/*)
add_fuzzed(onnx formats/onnx/graph_summary formats/onnx/reader)
add_fuzzed(arena arena/battle_counter arena/battle_file arena/csv arena/json_records arena/labels arena/outcome
           arena/tally)
target_compile_definitions(fuzzed PRIVATE HWY_COMPILE_ONLY_STATIC SLIPWAY_VERSION="${PROJECT_VERSION}")
target_compile_options(fuzzed PRIVATE -ffunction-sections)
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(fuzzed SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR})
target_link_libraries(fuzzed PUBLIC fmt::fmt hwy::hwy Iconv::Iconv ${MINIZIP_LIBRARY} nlohmann_json::nlohmann_json
                                    ONNX::onnx_proto OpenSSL::Crypto PCRE2::8BIT protobuf::libprotobuf Threads::Threads
                                    utf8proc::utf8proc)

add_library(fuzz_harness OBJECT harness.cpp)
target_link_libraries(fuzz_harness PUBLIC fuzzed)

add_custom_target(fuzzers)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_harness)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -Wl,--gc-sections)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
