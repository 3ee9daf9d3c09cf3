// Tags and expected ranges are the last line of a comment, so they follow their table or column through renames, drops
// and dumps. A later COMMENT would wipe them out, and this event trigger hands them on.
#include <string>
#include <string_view>

#include "pg/results.h"

extern "C" {
#include <access/relation.h>
#include <catalog/objectaddress.h>
#include <catalog/pg_class.h>
#include <commands/comment.h>
#include <utils/memutils.h>
}

namespace scidb::pg {
namespace {

constexpr std::string_view marker = "[scidb] ", no_notes = "[scidb] {}";

// The last line, if it holds notes.
std::string_view notes_in(const char* comment) {
  const std::string_view all = comment ? comment : "", line = all.substr(all.rfind('\n') + 1);
  return line.starts_with(marker) ? line : std::string_view();
}

// A server call.
const char* present_comment(const CommentStmt& statement) {
  Relation relation = nullptr;
  const ObjectAddress address =
      get_object_address(statement.objtype, statement.object, &relation, AccessShareLock, true);
  if (relation) relation_close(relation, NoLock);
  return OidIsValid(address.objectId) ? GetComment(address.objectId, address.classId, address.objectSubId) : nullptr;
}

void keep_notes(CommentStmt& statement) {
  const ObjectType type = statement.objtype;
  if (type != OBJECT_COLUMN && type != OBJECT_TABLE && type != OBJECT_FOREIGN_TABLE && type != OBJECT_VIEW &&
      type != OBJECT_MATVIEW) {
    return;
  }
  std::string comment = statement.comment ? statement.comment : "";
  const std::string_view given = notes_in(statement.comment);
  if (given == no_notes) {
    comment.resize(comment.size() - std::min(comment.size(), given.size() + 1));
  } else {
    const std::string_view kept = given.empty() ? notes_in(server([&] { return present_comment(statement); })) : "";
    if (kept.empty()) return;
    comment.append(comment.empty() ? "" : "\n").append(kept);
  }
  statement.comment = server([&] { return MemoryContextStrdup(GetMemoryChunkContext(&statement), comment.c_str()); });
}

}  // namespace

SCIDB_FUNCTION(scidb_keep_notes) {
  ::Node& command = event_command(fcinfo);
  if (command.type == T_CommentStmt) keep_notes(reinterpret_cast<CommentStmt&>(command));
  PG_RETURN_NULL();
}

}  // namespace scidb::pg
