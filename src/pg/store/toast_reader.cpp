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

// One row of the TOAST table.
struct Piece {
  BlockNumber page;
  OffsetNumber item;
  int32 sequence;
};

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

class ToastRead {
 public:
  explicit ToastRead(const PayloadRead& read) : read_(read) {
    std::memcpy(&pointer_, read.row->payload_address.data() + VARHDRSZ_EXTERNAL, sizeof pointer_);
    missing_.reserve(last_sequence() - first_sequence() + 1);
  }

  bool lacks_pieces() const { return !missing_.empty(); }
  bool matches_hash() const { return hash_bytes({read_.into.data(), read_.into.size()}) == read_.hash; }

  // On the backend's thread.
  void locate() {
    if (VARATT_EXTERNAL_IS_COMPRESSED(pointer_)) return;
    const char* path = server([&] {
      Relation table = table_open(pointer_.va_toastrelid, AccessShareLock);
      find_pieces(table);
      const char* file = relation_path(table);
      table_close(table, AccessShareLock);
      return file;
    });
    path_ = path;
    if (read_.into.size() < least_file_read) copy_from_buffers();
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
      auto* pointer = reinterpret_cast<varlena*>(const_cast<char*>(read_.row->payload_address.data()));
      const varlena* slice =
          detoast_attr_slice(pointer, static_cast<int32>(read_.offset), static_cast<int32>(read_.into.size()));
      std::memcpy(read_.into.data(), VARDATA(slice), std::min<size_t>(VARSIZE(slice) - VARHDRSZ, read_.into.size()));
    });
  }

 private:
  int32 first_sequence() const { return static_cast<int32>(read_.offset / TOAST_MAX_CHUNK_SIZE); }
  int32 last_sequence() const {
    return static_cast<int32>((read_.offset + read_.into.size() - 1) / TOAST_MAX_CHUNK_SIZE);
  }

  // A server call.
  void find_pieces(Relation table) {
    ScanKeyData keys[3];
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(pointer_.va_valueid));
    ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE, Int32GetDatum(first_sequence()));
    ScanKeyInit(&keys[2], 2, BTLessEqualStrategyNumber, F_INT4LE, Int32GetDatum(last_sequence()));
    Relation index = index_open(toast_get_valid_index(RelationGetRelid(table), AccessShareLock), AccessShareLock);
    IndexScanDesc scan = begin_index_scan(table, index, SnapshotAny, std::size(keys));
    index_rescan(scan, keys, std::size(keys), nullptr, 0);
    for (int32 sequence = first_sequence(); sequence <= last_sequence(); ++sequence) {
      const ItemPointerData* place = index_getnext_tid(scan, ForwardScanDirection);
      if (!place) break;
      missing_.push_back({ItemPointerGetBlockNumber(place), ItemPointerGetOffsetNumber(place), sequence});
    }
    index_endscan(scan);
    index_close(index, AccessShareLock);
  }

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
    const uint64_t from = std::max(start, read_.offset);
    const uint64_t to = std::min<uint64_t>(start + item.lp_len - data_start, read_.offset + read_.into.size());
    if (from < to) std::memcpy(read_.into.data() + (from - read_.offset), data + (from - start), to - from);
    return true;
  }

  const PayloadRead& read_;
  varatt_external pointer_;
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

bool read_toast(std::span<const PayloadRead> reads) {
  std::vector<ToastRead> all(reads.begin(), reads.end());
  on_backend(all, [](ToastRead& read) { read.locate(); });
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
