# Each src/cli/commands/NAME.cpp is the command `slipway NAME` and defines `void define_NAME(Command&)`.
file(GLOB command_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/commands/*.cpp)
set(declarations "")
set(entries "")
foreach(source IN LISTS command_sources)
  cmake_path(GET source STEM name)
  string(APPEND declarations "void define_${name}(Command& command);\n")
  string(APPEND entries "    {\"${name}\", define_${name}},\n")
endforeach()
file(CONFIGURE OUTPUT generated/cli/command_table.inc CONTENT [[
@declarations@
const std::vector<std::pair<const char*, void (*)(Command&)>> command_table = {
@entries@};
]] @ONLY)
