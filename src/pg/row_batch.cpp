#include <algorithm>
#include <cstring>

#include "pg/datums.h"

extern "C" {
#include <utils/datum.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {

RowBatch::RowBatch(std::vector<RowColumn> columns) : columns_(std::move(columns)) {
  constexpr size_t batch_values = size_t{1} << 16;
  const size_t affordable_values = std::min(batch_values, memory_limit() / 64);
  capacity_ = std::max<size_t>(affordable_values / std::max<size_t>(columns_.size(), 1), 1);
  values_ = Buffer::allocate(capacity_ * columns_.size(), sizeof(Datum));
  nulls_ = Buffer::allocate(capacity_ * columns_.size(), sizeof(bool));
  for (const RowColumn& column : columns_) {
    layouts_.push_back(server([&] {
      Layout layout{};
      get_typlenbyval(column.sql_type.oid, &layout.length, &layout.by_value);
      return layout;
    }));
  }
  most_kept_bytes_ = std::min(size_t{1} << 20, memory_limit() / 16);
  const auto is_by_value = [](const Layout& layout) { return layout.by_value; };
  if (!std::all_of(layouts_.begin(), layouts_.end(), is_by_value)) plain_values_ = Buffer::allocate(most_kept_bytes_);
}

inline Datum RowBatch::keep(Datum value, int16 length) {
  const char* const bytes = DatumGetPointer(value);
  const bool is_plain_varlena = length == -1 && !VARATT_IS_EXTERNAL(bytes) && !VARATT_IS_COMPRESSED(bytes);
  if (length < 0 && !is_plain_varlena) return keep_in_context(value, length);
  const size_t size = is_plain_varlena ? VARSIZE_ANY(bytes) : length;
  if (kept_bytes_ + size > most_kept_bytes_) return keep_in_context(value, length);
  char* const copy = plain_values_.as<char>() + kept_bytes_;
  std::memcpy(copy, bytes, size);
  kept_bytes_ += MAXALIGN(size);
  return PointerGetDatum(copy);
}

Datum RowBatch::keep_in_context(Datum value, int16 length) {
  const ContextSwitch in_batch(kept_.get());
  return server([&] {
    // A value in TOAST is fetched now, while the snapshot that sees it is surely held.
    const Datum copy = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value)) : datumCopy(value, false, length);
    kept_bytes_ += MAXALIGN(datumGetSize(copy, false, length));
    return copy;
  });
}

bool RowBatch::add(const Datum* values, const bool* nulls) {
  for (size_t place = 0; place < layouts_.size(); ++place) {
    const size_t at = place * capacity_ + size_;
    const bool as_it_is = layouts_[place].by_value || nulls[place];
    values_.as<Datum>()[at] = as_it_is ? values[place] : keep(values[place], layouts_[place].length);
    nulls_.as<bool>()[at] = nulls[place];
  }
  return ++size_ == capacity_ || kept_bytes_ > most_kept_bytes_;
}

std::vector<Column> RowBatch::take_columns() {
  std::vector<Column> taken;
  const ContextSwitch in_batch(kept_.get());
  for (size_t place = 0; place < columns_.size(); ++place) {
    const RowColumn& column = columns_[place];
    const size_t first = place * capacity_;
    try {
      taken.push_back(from_datums(column.type.id, column.sql_type.oid, {values_.as<Datum>() + first, size_},
                                  nulls_.as<bool>() + first));
    } catch (Error& failure) {
      failure.message += fmt::format(" in column \"{}\"", column.name);
      throw;
    }
  }
  size_ = kept_bytes_ = 0;
  kept_.reset();
  return taken;
}

}  // namespace scidb::pg
