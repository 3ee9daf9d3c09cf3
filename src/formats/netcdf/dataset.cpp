#include "formats/netcdf/dataset.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "array/text.h"
#include "formats/netcdf/classic_size.h"
#include "formats/netcdf/library.h"

namespace scidb::formats {
namespace {

constexpr int seconds_to_open = 10, seconds_to_read = 120;
// libnetcdf reads a classic header in blocks, and fails if the last reaches past the bytes that it was given.
constexpr size_t header_slack = size_t{1} << 20;
constexpr size_t chunk_cache_slots = 10007;

void check(int status) {
  if (status == NC_NOERR) return;
  throw error(status == NC_ENOMEM ? sqlstate::out_of_memory : sqlstate::bad_file_format, "invalid netCDF file: {}{}",
              nc_strerror(status), status == NC_EHDFERR ? "; it may be truncated or corrupt" : "");
}

using Name = std::array<char, NC_MAX_NAME + 1>;

std::vector<int> ids_from(FunctionRef<int(int*, int*)> inquire) {
  int count = 0;
  check(inquire(&count, nullptr));
  std::vector<int> ids(count);
  check(inquire(&count, ids.data()));
  return ids;
}

// Calls `visit` with each of the strings that `get` has libnetcdf allocate.
void for_each_string(size_t count, FunctionRef<int(char**)> get, FunctionRef<void(std::string_view)> visit) {
  std::vector<char*> strings(count);
  check(get(strings.data()));
  for (const char* string : strings) visit(string ? string : "");
  nc_free_string(count, strings.data());
}

void add_property(Properties& properties, int group, int variable, const char* name) {
  nc_type stored = NC_NAT;
  size_t count = 0;
  check(nc_inq_att(group, variable, name, &stored, &count));
  const TypeId type = type_from_netcdf(stored);
  std::string text;
  if (stored == NC_CHAR) {
    text.resize(count);
    check(nc_get_att_text(group, variable, name, text.data()));
    text.resize(std::min(count, text.find('\0')));
  } else if (stored == NC_STRING) {
    for_each_string(
        count, [&](char** strings) { return nc_get_att_string(group, variable, name, strings); },
        [&](std::string_view line) { text.append(!text.empty(), '\n') += line; });
  } else if (is_number(type) && count > 0) {
    const Column numbers = Column::allocate(type, count);
    check(nc_get_att(group, variable, name, numbers.data<void>()));
    for (size_t row = 0; row < count; ++row) append_value(text.append(row > 0, ' '), numbers.at(row));
  } else {
    return;
  }
  properties.emplace_back(name, std::move(text));
  if (is_number(type)) properties.emplace_back(type_key(name), type_name(type));
}

Properties properties_of(int group, int variable) {
  int count = 0;
  check(nc_inq_varnatts(group, variable, &count));
  Properties properties;
  for (int place = 0; place < count; ++place) {
    Name name = {};
    check(nc_inq_attname(group, variable, place, name.data()));
    add_property(properties, group, variable, name.data());
  }
  return properties;
}

// The child's side.
class Library {
 public:
  Library(int descriptor, std::string_view bytes, size_t size) : descriptor_(descriptor), bytes_(bytes), size_(size) {}

  // The first request opens the file, and each other reads a box.
  void serve(ByteReader& request, ByteWriter& reply) {
    if (request.remaining() > 0) return read(request, reply);
    const int root = open();
    add_group(root, "");
    contents_.properties = properties_of(root, NC_GLOBAL);
    contents_.write(reply);
  }

 private:
  struct Handle {
    int group, id;
    nc_type type;
    size_t string_length;  // of a variable of characters
  };

  // With zeros after it.
  char* map_file() const {
    void* start = mmap(nullptr, size_ + header_slack, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED && descriptor_ >= 0) {
      start = mmap(start, size_, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor_, 0);
    } else if (start != MAP_FAILED && mprotect(start, size_, PROT_READ | PROT_WRITE) == 0) {
      std::memcpy(start, bytes_.data(), size_);
    } else {
      start = MAP_FAILED;
    }
    if (start == MAP_FAILED) throw error(sqlstate::out_of_memory, "cannot map the netCDF file: {}", strerror(errno));
    return static_cast<char*>(start);
  }

  int open() const {
    char* bytes = map_file();
    const bool classic = std::string_view(bytes, size_).starts_with("CDF");
    if (classic) check_classic_size({bytes, size_});
    // Whoever may read a file on the server may read any, and so may have HDF5 load its filters.
    if (descriptor_ < 0) ChildProcess::forbid_files();
    int root = 0;
    check(nc_open_mem("file", NC_NOWRITE, size_ + (classic ? header_slack : 0), bytes, &root));
    return root;
  }

  void add_group(int group, const std::string& prefix) {
    const auto unlimited = ids_from([&](int* count, int* ids) { return nc_inq_unlimdims(group, count, ids); });
    for (const int id : ids_from([&](int*count, int*ids) { return nc_inq_dimids(group, count, ids, 0); })) {
      Name name = {};
      size_t length = 0;
      check(nc_inq_dim(group, id, name.data(), &length));
      if (length > max_coordinate) check(NC_EDIMSIZE);
      dimension_ids_.push_back(id);
      contents_.dimensions.push_back(
          {name.data(), static_cast<int64_t>(length), std::count(unlimited.begin(), unlimited.end(), id) > 0});
    }
    for (const int id : ids_from([&](int*count, int*ids) { return nc_inq_varids(group, count, ids); })) {
      add_variable(group, id, prefix);
    }
    for (const int child : ids_from([&](int*count, int*ids) { return nc_inq_grps(group, count, ids); })) {
      Name name = {};
      check(nc_inq_grpname(child, name.data()));
      add_group(child, prefix + name.data() + "/");
    }
  }

  void add_variable(int group, int id, const std::string& prefix) {
    Name name = {};
    Handle handle = {group, id, NC_NAT, 1};
    int unfilled = 0;
    const std::vector<int> dimensions = ids_from(
        [&](int* count, int* ids) { return nc_inq_var(group, id, name.data(), &handle.type, count, ids, nullptr); });
    if (int kind = 0, base = 0; handle.type > NC_STRING) {
      check(nc_inq_user_type(group, handle.type, nullptr, nullptr, &base, nullptr, &kind));
      if (kind == NC_ENUM) handle.type = base;
    }
    nc_inq_var_fill(group, id, &unfilled, nullptr);
    NetcdfVariable variable = {
        prefix + name.data(), type_from_netcdf(handle.type), unfilled == 0, {}, properties_of(group, id)};
    for (const int dimension : dimensions) {
      const auto found = std::find(dimension_ids_.begin(), dimension_ids_.end(), dimension);
      if (found == dimension_ids_.end()) check(NC_EBADDIM);
      variable.dimensions.push_back(found - dimension_ids_.begin());
    }
    // Characters along a single dimension keep it, and so the variable keeps its shape.
    if (handle.type == NC_CHAR && dimensions.size() > 1) {
      handle.string_length = contents_.dimensions[variable.dimensions.back()].length;
      variable.dimensions.pop_back();
    }
    if (variable.type != TypeId::Void) variable.chunk = cache_chunks(handle, variable);
    handles_.push_back(handle);
    contents_.variables.push_back(std::move(variable));
  }

  // Returns the edges of the variable's chunks, if it has any.
  static std::vector<int64_t> cache_chunks(const Handle& handle, const NetcdfVariable& variable) {
    std::vector<size_t> edges(variable.dimensions.size() + 1, 1);
    int storage = NC_CONTIGUOUS;
    check(nc_inq_var_chunking(handle.group, handle.id, &storage, edges.data()));
    if (storage != NC_CHUNKED) return {};
    size_t bytes = width_of(variable.type);
    for (const size_t edge : edges) bytes *= edge;
    check(nc_set_var_chunk_cache(handle.group, handle.id, std::max(chunk_cache_bytes, 2 * bytes), chunk_cache_slots,
                                 0.75));
    return {edges.begin(), edges.end() - 1};
  }

  void read(ByteReader& request, ByteWriter& reply) const {
    const Handle& handle = handles_[request.get_count()];
    std::vector<size_t> start, count;
    size_t cells = 1;
    while (request.remaining() > 0) {
      start.push_back(request.get_count());
      cells *= count.emplace_back(request.get_count());
    }
    start.push_back(0);
    count.push_back(handle.string_length);
    const auto get = [&](void* into) { return nc_get_vara(handle.group, handle.id, start.data(), count.data(), into); };
    if (handle.type == NC_STRING) {
      for_each_string(cells, get, [&](std::string_view text) { reply.put_text(text); });
    } else if (handle.type == NC_CHAR) {
      const Buffer characters = Buffer::allocate(cells, std::max<size_t>(handle.string_length, 1));
      check(get(characters.as<char>()));
      for (size_t cell = 0; cell < cells; ++cell) {
        const char* text = characters.as<char>() + cell * handle.string_length;
        reply.put_text({text, strnlen(text, handle.string_length)});
      }
    } else {
      const size_t bytes = cells * width_of(type_from_netcdf(handle.type));
      check(get(reply.room(bytes)));
      reply.advance(bytes);
    }
  }

  int descriptor_;
  std::string_view bytes_;
  size_t size_;
  NetcdfContents contents_;
  std::vector<int> dimension_ids_;
  std::vector<Handle> handles_;
};

}  // namespace

NetcdfDataset::NetcdfDataset(const InputFile& file) {
  if (file.size() < 8) throw error(sqlstate::bad_file_format, "invalid netCDF file: it is truncated or empty");
  const Bytes bytes = file.descriptor() < 0 ? file.read(0, file.size()) : Bytes();
  Library library(file.descriptor(), bytes.view(), file.size());
  const auto serve = [&](ByteReader& request, ByteWriter& reply) { library.serve(request, reply); };
  netcdf_library();  // once for the connection, and while files can be opened
  library_ = std::make_unique<ChildProcess>("libnetcdf", file.descriptor(), serve);
  ByteReader reply(library_->ask({}, seconds_to_open));
  contents_ = NetcdfContents::read(reply);
}

Column NetcdfDataset::read(size_t variable, const Box& box) const {
  const TypeId type = contents_.variables[variable].type;
  if (volume(box) >= no_row) throw error(sqlstate::limit_exceeded, "an axis of the netCDF file is too long to label");
  const auto cells = static_cast<size_t>(volume(box));
  if (cells == 0) return Column::allocate(type, 0);
  ByteWriter request;
  request.put_count(variable);
  for (const Range& range : box) {
    request.put_count(range.low);
    request.put_count(range.length());
  }
  const Bytes bytes = library_->ask(request.view(), seconds_to_read);
  ByteReader reply(bytes);
  if (type != TypeId::String) return {type, cells, reply.share(cells * width_of(type)).buffer};
  Column strings = Column::allocate(type, cells);
  strings.text = bytes.buffer.owner();
  for (std::string_view& text : std::span(strings.data<std::string_view>(), cells)) text = reply.get_text();
  return strings;
}

}  // namespace scidb::formats
