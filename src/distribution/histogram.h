// Histograms of one to three columns, and the ways to look at them.
#pragma once

#include <string>
#include <vector>

#include "distribution/binning.h"
#include "plot/picture.h"

namespace scidb::distribution {

inline constexpr size_t most_bins = 10'000'000;

struct Question {
  std::vector<Binning> axes;
  std::string condition = {};
  std::string weight = {};  // a column, if any
};

struct Histogram {
  std::vector<BinAxis> axes;
  Counts counts = {};  // of the bins that are shown
  int64_t nans = 0;    // rows that are in no bin for that reason
};

Histogram make_histogram(const Source& source, const Question& question);

// How many rows lie below the start of a bin, which may be one past the last.
struct Step {
  size_t bin;
  int64_t rows_below;
};
// Of a histogram of one column, whose bins were chosen from its values. Both ends are among the `most`.
std::vector<Step> cumulative_steps(const Histogram& histogram, size_t most);

// Of all the rows, from what the store knows where it can.
Statistics column_statistics(const Source& source, const ExpressionPtr& value);

// The bins of one column that are worth showing, which an empty open bin is not. The second is past the last.
std::pair<size_t, size_t> bins_to_show(const Histogram& histogram);
// For each bin, at most `width` characters: eighths of blocks in UTF-8, or else number signs.
std::vector<std::string> text_bars(const Histogram& histogram, int width, bool in_unicode);

struct PictureOptions {
  std::string title;
  std::string weight;
  plot::ImageFormat format;
  int width, height;
};
// Bars for one column, and a mesh for two.
std::string draw_histogram(const Histogram& histogram, const PictureOptions& options);

}  // namespace scidb::distribution
