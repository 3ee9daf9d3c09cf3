// Detoasting runs on one thread and takes every page through shared buffers, which bounds an uncached scan. But a
// payload never changes and its hash is known, so the bytes may come from anywhere if they match. Here the backend's
// thread only asks the TOAST index where the pieces are, and the caller's thread reads them from the table's file.
// Pieces that are not written out yet come from shared buffers, and if the hash is still wrong the server detoasts.
#include "pg/store/toast_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "engine/runtime.h"
#include "storage/rows.h"

#include "pg/compat.h"
#include "pg/lifetime.h"

extern "C" {
#include <access/detoast.h>
#include <access/heaptoast.h>
#include <access/table.h>
#include <access/toast_internals.h>
#include <storage/bufmgr.h>
#include <utils/fmgroids.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

// Less than this is likely to be in shared buffers, and is not worth opening a file for.
constexpr size_t least_file_read = 32768;
// These stay in the L2 cache while their pieces are copied out.
constexpr BlockNumber pages_per_read = 16;

using Piece = ToastPlaces::Piece;

struct PieceHeader {
  Oid value;
  int32 sequence;
  uint32 length_word;
};

class TableFileReader {
 public:
  explicit TableFileReader(const std::string& path) : path_(path) {}
  TableFileReader(const TableFileReader&) = delete;
  TableFileReader& operator=(const TableFileReader&) = delete;
  ~TableFileReader() { close_file(); }

  // The pages must lie in one segment. Returns how many were read.
  size_t read(BlockNumber first, size_t count, char* into) {
    if (const BlockNumber segment = first / RELSEG_SIZE; segment != segment_) {
      close_file();
      segment_ = segment;
      file_ = open((segment == 0 ? path_ : fmt::format("{}.{}", path_, segment)).c_str(), O_RDONLY | O_CLOEXEC);
    }
    const ssize_t bytes = pread(file_, into, count * BLCKSZ, static_cast<off_t>(first % RELSEG_SIZE) * BLCKSZ);
    return bytes < 0 ? 0 : bytes / BLCKSZ;
  }

 private:
  void close_file() const {
    if (file_ >= 0) close(file_);
  }

  const std::string& path_;
  BlockNumber segment_ = InvalidBlockNumber;
  int file_ = -1;
};

varatt_external pointer_of(const PayloadPart& part) {
  varatt_external pointer;
  std::memcpy(&pointer, part.row->payload_address.data() + VARHDRSZ_EXTERNAL, sizeof pointer);
  return pointer;
}

// On the backend's thread. It finds nothing in a payload that the server has compressed.
ToastPlaces locate(const PayloadPart& part) {
  ToastPlaces places;
  const varatt_external pointer = pointer_of(part);
  if (VARATT_EXTERNAL_IS_COMPRESSED(pointer)) return places;
  const auto first = static_cast<int32>(part.offset / TOAST_MAX_CHUNK_SIZE);
  const auto last = static_cast<int32>((part.offset + part.size - 1) / TOAST_MAX_CHUNK_SIZE);
  places.pieces.reserve(last - first + 1);
  const char* const path = server([&] {
    ScanKeyData keys[3];
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(pointer.va_valueid));
    ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE, Int32GetDatum(first));
    ScanKeyInit(&keys[2], 2, BTLessEqualStrategyNumber, F_INT4LE, Int32GetDatum(last));
    Relation table = table_open(pointer.va_toastrelid, AccessShareLock);
    Relation index = index_open(toast_get_valid_index(pointer.va_toastrelid, AccessShareLock), AccessShareLock);
    IndexScanDesc scan = begin_index_scan(table, index, SnapshotAny, std::size(keys));
    index_rescan(scan, keys, std::size(keys), nullptr, 0);
    for (int32 sequence = first; sequence <= last; ++sequence) {
      const ItemPointerData* place = index_getnext_tid(scan, ForwardScanDirection);
      if (!place) break;
      places.pieces.push_back({ItemPointerGetBlockNumber(place), ItemPointerGetOffsetNumber(place), sequence});
    }
    const char* const file = relation_path(table);
    index_endscan(scan);
    index_close(index, AccessShareLock);
    table_close(table, AccessShareLock);
    return file;
  });
  places.path = path;
  pfree(const_cast<char*>(path));
  return places;
}

class ToastRead {
 public:
  explicit ToastRead(const PayloadRead& read) : read_(read), pointer_(pointer_of(read.part)) {}

  const PayloadPart& part() const { return read_.part; }
  bool is_located() const { return is_located_; }
  bool lacks_pieces() const { return !missing_.empty(); }
  bool matches_hash() const { return hash_bytes({read_.into, part().size}) == read_.hash; }

  void set_places(ToastPlaces places) {
    path_ = std::move(places.path);
    missing_ = std::move(places.pieces);
    is_located_ = true;
  }

  void copy_from_file() {
    if (missing_.empty()) return;
    const Buffer pages = Buffer::allocate(pages_per_read, BLCKSZ);
    TableFileReader file(path_);
    std::vector<Piece> left;
    for (auto next = missing_.begin(); next != missing_.end();) {
      checkpoint();
      const BlockNumber first = next->page;
      const auto end = std::find_if(next, missing_.end(), [&](const Piece& piece) {
        return piece.page - first >= pages_per_read || piece.page / RELSEG_SIZE != first / RELSEG_SIZE;
      });
      const BlockNumber last =
          std::max_element(next, end, [](const Piece& a, const Piece& b) { return a.page < b.page; })->page;
      const size_t count = file.read(first, last - first + 1, pages.as<char>());
      const size_t left_before = left.size(), wanted = end - next;
      for (; next != end; ++next) {
        const size_t page = next->page - first;
        if (page >= count || !copy_piece(pages.as<char>() + page * BLCKSZ, *next)) left.push_back(*next);
      }
      if (left.size() - left_before < wanted || wanted < pages_per_read) continue;
      // None of many pages was written out, so the rest are unlikely to be.
      left.insert(left.end(), next, missing_.end());
      break;
    }
    missing_ = std::move(left);
  }

  // On the backend's thread.
  void copy_from_buffers() {
    if (missing_.empty()) return;
    server([&] {
      Relation table = table_open(pointer_.va_toastrelid, AccessShareLock);
      for (size_t place = 0; place < missing_.size();) {
        const BlockNumber page = missing_[place].page;
        const ::Buffer buffer = ReadBuffer(table, page);
        LockBuffer(buffer, BUFFER_LOCK_SHARE);
        for (; place < missing_.size() && missing_[place].page == page; ++place)
          copy_piece(BufferGetPage(buffer), missing_[place]);
        UnlockReleaseBuffer(buffer);
      }
      table_close(table, AccessShareLock);
    });
    missing_.clear();
  }

  // On the backend's thread.
  void detoast() const {
    server([&] {
      auto* pointer = reinterpret_cast<varlena*>(const_cast<char*>(part().row->payload_address.data()));
      const varlena* slice =
          detoast_attr_slice(pointer, static_cast<int32>(part().offset), static_cast<int32>(part().size));
      std::memcpy(read_.into, VARDATA(slice), std::min<size_t>(VARSIZE(slice) - VARHDRSZ, part().size));
    });
  }

 private:
  // The page may hold anything, since the file is read while the server writes it.
  bool copy_piece(const char* page, const Piece& piece) const {
    const auto* header = reinterpret_cast<const PageHeaderData*>(page);
    const size_t items_end = SizeOfPageHeaderData + piece.item * sizeof(ItemIdData);
    if (piece.item == InvalidOffsetNumber || items_end > std::min<size_t>(header->pd_lower, BLCKSZ)) return false;
    const ItemIdData item = header->pd_linp[piece.item - 1];
    constexpr size_t data_start = MAXALIGN(SizeofHeapTupleHeader) + sizeof(PieceHeader);
    if (item.lp_flags != LP_NORMAL || item.lp_len < data_start || item.lp_off + item.lp_len > BLCKSZ) return false;
    const char* const data = page + item.lp_off + data_start;
    PieceHeader found;
    std::memcpy(&found, data - sizeof found, sizeof found);
    if (found.value != pointer_.va_valueid || found.sequence != piece.sequence) return false;

    const uint64_t start = static_cast<uint64_t>(piece.sequence) * TOAST_MAX_CHUNK_SIZE;
    const uint64_t from = std::max(start, part().offset);
    const uint64_t to = std::min<uint64_t>(start + item.lp_len - data_start, part().offset + part().size);
    if (from < to) std::memcpy(read_.into + (from - part().offset), data + (from - start), to - from);
    return true;
  }

  const PayloadRead& read_;
  varatt_external pointer_;
  bool is_located_ = false;
  std::string path_;
  std::vector<Piece> missing_;
};

void on_backend(std::span<ToastRead> reads, FunctionRef<void(ToastRead&)> step) {
  on_backend_thread([&] {
    ScratchContext scratch;
    const ContextSwitch memory(scratch.get());
    for (ToastRead& read : reads) {
      server([] { CHECK_FOR_INTERRUPTS(); });
      step(read);
      scratch.reset();
    }
  });
}

}  // namespace

void ToastReader::expect(const PayloadPart& part) {
  ToastPlaces places = locate(part);
  const std::lock_guard lock(mutex_);
  expected_[{part.row->payload_address, part.offset, part.size}] = std::move(places);
}

std::optional<ToastPlaces> ToastReader::take_expected(const PayloadPart& part) {
  const std::lock_guard lock(mutex_);
  auto entry = expected_.extract({part.row->payload_address, part.offset, part.size});
  return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
}

bool ToastReader::read(std::span<const PayloadRead> reads) {
  std::vector<ToastRead> all(reads.begin(), reads.end());
  for (ToastRead& read : all) {
    if (std::optional<ToastPlaces> places = take_expected(read.part())) read.set_places(std::move(*places));
  }
  if (!std::all_of(all.begin(), all.end(), [](const ToastRead& read) { return read.is_located(); })) {
    on_backend(all, [](ToastRead& read) {
      if (!read.is_located()) read.set_places(locate(read.part()));
      if (read.part().size < least_file_read) read.copy_from_buffers();
    });
  }
  for (ToastRead& read : all) read.copy_from_file();
  if (std::any_of(all.begin(), all.end(), [](const ToastRead& read) { return read.lacks_pieces(); })) {
    on_backend(all, [](ToastRead& read) { read.copy_from_buffers(); });
  }
  return std::all_of(all.begin(), all.end(), [](ToastRead& read) {
    if (read.matches_hash()) return true;
    on_backend({&read, 1}, [](const ToastRead& again) { again.detoast(); });
    return read.matches_hash();
  });
}

}  // namespace scidb::pg
