#include "graph/read.h"

#include "graph/bytecode/parse.h"
#include "graph/import/import.h"
#include "graph/text/parse.h"
#include "graph/verifier.h"

namespace pumice {

Module read_module(std::string_view program, std::optional<DeviceGrid> grid) {
  syntax::Tree tree;
  if (bytecode::is_bytecode(program)) {
    bytecode::parse(program, tree);
  } else {
    text::parse(program, importer::is_supported, tree);
  }
  Module module = importer::import_module(tree, grid);
  verify(module);
  return module;
}

}  // namespace pumice
