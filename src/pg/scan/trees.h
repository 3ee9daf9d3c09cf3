// The server's trees of nodes, in a namespace where `Node` means the engine's.
#pragma once

#include "pg/lists.h"

extern "C" {
#include <nodes/nodeFuncs.h>
}

// These macros, on which IsA and castNode rest, name the server's Node without saying whose it is.
#undef nodeTag
#undef makeNode
#define nodeTag(node) (::scidb::pg::as_node(node)->type)
#define makeNode(Type) static_cast<Type*>(::scidb::pg::new_node(sizeof(Type), T_##Type))

namespace scidb::pg {

inline ::Node* as_node(const void* expression) { return static_cast<::Node*>(const_cast<void*>(expression)); }
// A server call.
inline void* new_node(size_t size, NodeTag tag) {
  ::Node* node = as_node(palloc0(size));
  node->type = tag;
  return node;
}
inline Expr* as_expression(void* node) { return static_cast<Expr*>(node); }
inline Expr* expression_at(const List* expressions, int place) { return as_expression(list_nth(expressions, place)); }
inline Oid type_of(const Expr* expression) { return exprType(as_node(expression)); }

}  // namespace scidb::pg
