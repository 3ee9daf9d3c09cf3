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
#define makeNode(Type) (::scidb::pg::new_node<Type>(T_##Type))

namespace scidb::pg {

inline ::Node* as_node(const void* expression) { return static_cast<::Node*>(const_cast<void*>(expression)); }
// A server call.
template <class Kind>
Kind* new_node(NodeTag tag) {
  void* node = palloc0(sizeof(Kind));
  as_node(node)->type = tag;
  return static_cast<Kind*>(node);
}
inline Expr* as_expression(void* node) { return static_cast<Expr*>(node); }
inline Expr* expression_at(const List* expressions, int place) { return as_expression(list_nth(expressions, place)); }
inline Oid type_of(const Expr* expression) { return exprType(as_node(expression)); }

}  // namespace scidb::pg
