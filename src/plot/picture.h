// Pixels, and the files that hold them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "array/function_ref.h"
#include "array/memory.h"

namespace scidb::plot {

enum class ImageFormat : uint8_t { Png, Jpeg, Svg };

// A byte for each channel, row by row from the top.
struct Picture {
  // 1 channel is gray, 3 are red, green and blue, and one more is alpha.
  Picture(size_t height, size_t width, size_t channels)
      : height(height), width(width), channels(channels), bytes(height * width * channels) {}
  unsigned char* pixel(size_t row, size_t column) { return &bytes[(row * width + column) * channels]; }

  size_t height, width, channels;
  Vector<unsigned char> bytes;
};

// A PNG, or a JPEG, which has no alpha.
std::string encode(const Picture& picture, ImageFormat format);

// Writes a PNG a few rows at a time.
class PngEncoder {
 public:
  explicit PngEncoder(FunctionRef<void(std::string_view)> sink);
  ~PngEncoder();

  void start(size_t height, size_t width, size_t channels, int bits);
  // Writes the whole rows among the pixels, and returns how many bytes those are.
  size_t write_rows(std::span<const unsigned char> pixels);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scidb::plot
