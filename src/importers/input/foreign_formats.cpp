#include "importers/input/foreign_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/limits.hpp"
#include "importers/input/notes.hpp"
#include "importers/input/timestamp.hpp"
#include "tape/record.hpp"

namespace gputape::importers {
namespace {

constexpr std::string_view kHowToLog =
    "log with: nvidia-smi --query-gpu=timestamp,index,utilization.gpu,memory.used,power.draw "
    "--format=csv -l 1";

// "[0] NVIDIA A40 | 50'C,   0 % |  9000 / 46068 MB", with a degree sign in newer releases.
bool is_gpustat_row(std::string_view line) {
  return line.starts_with('[') && starts_with_digit(line.substr(1)) && contains(line, "C,") &&
         contains(line, " MB") && contains(line, "|");
}

bool is_error_sentence(std::string_view line) {
  static constexpr auto kSigns = std::to_array<std::string_view>(
      {"failed", "error", "no devices", "unable to", "not found", "not a valid", "not recognized"});
  const std::string lower = ascii_lower(line);
  return std::any_of(kSigns.begin(), kSigns.end(),
                     [&](std::string_view sign) { return contains(lower, sign); });
}

std::vector<std::string_view> guessed_cells(std::string_view line) {
  std::vector<std::string_view> cells;
  split_cells(line, contains(line, ";") ? ';' : contains(line, "\t") ? '\t' : ',', cells);
  return cells;
}

bool is_csv_row(std::string_view line) {
  take_timestamp_prefix(line);
  const std::vector<std::string_view> cells = guessed_cells(line);
  return std::any_of(cells.begin(), cells.end(), [](std::string_view cell) {
    const std::optional<Quantity> quantity = parse_quantity(cell);
    return quantity && (quantity->unit.empty() || unit_named(quantity->unit));
  });
}

bool is_dmon_row(std::string_view line) {
  return contains(trim(line), "   ") &&
         line.find_first_not_of("0123456789:- ") == std::string_view::npos;
}

// A log may have tabs and colours, but few other control characters.
bool is_binary(std::span<const std::string_view> lines) {
  size_t bytes = 0;
  size_t controls = 0;
  for (const std::string_view line : lines) {
    bytes += line.size();
    controls += static_cast<size_t>(std::count_if(line.begin(), line.end(), [](char letter) {
      return static_cast<unsigned char>(letter) < ' ' && letter != '\t' && letter != '\x1B';
    }));
  }
  return controls * 25 > bytes;
}

[[noreturn]] void refuse_json_array() {
  throw LogError(
      "is JSON, but one array and not one object of readings a line; for an array of objects, "
      "use: jq -c '.[]' LOG | gputape import - -o TAPE");
}

// Of objects, or of rows under a row of names.
bool opens_json_array(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[')) return false;
  text = trim(text.substr(1));
  return (text.starts_with('{') || text.starts_with('[')) && trim(text.substr(1)).starts_with('"');
}

}  // namespace

bool is_error_of_one_gpu(std::string_view line) {
  const std::string lower = ascii_lower(trim(line));
  return contains(lower, "device handle") || contains(lower, "gpu is lost") ||
         contains(lower, "gpu requires reset") || lower == "[unknown error]";
}

void refuse_if_packed(std::string_view first_bytes, bool were_in_gzip) {
  struct Packer {
    std::string_view magic, name, command;
  };
  static constexpr auto kPackers = std::to_array<Packer>({{"\x1F\x8B", "gzip twice", "zcat"},
                                                          {"\x28\xB5\x2F\xFD", "zstd", "zstdcat"},
                                                          {"\xFD\x37zXZ", "xz", "xzcat"},
                                                          {"BZh", "bzip2", "bzcat"}});
  for (const Packer& packer : kPackers) {
    if (!first_bytes.starts_with(packer.magic)) continue;
    throw LogError(fmt::format("is compressed with {}; use: {} LOG | gputape import - -o TAPE",
                               packer.name, packer.command));
  }
  if (first_bytes.starts_with("PK\x03\x04") || first_bytes.starts_with("\xD0\xCF\x11\xE0")) {
    throw LogError("is a workbook or a zip archive; save it as CSV, or unpack it");
  }
  if (first_bytes.starts_with(tape::kTapeMagic)) {
    throw LogError(
        were_in_gzip ? "is a tape already, in gzip; unpack it with gunzip"
                     : "is a tape already; give its file to `gputape report` or `gputape export`");
  }
  // Here, as its one line may be too long to read.
  if (opens_json_array(first_bytes.substr(0, first_bytes.find('\n')))) refuse_json_array();
  if (first_bytes.starts_with("PAR1")) {
    throw LogError(
        "is a Parquet file, which gputape does not read; use the tape that it came from, or make "
        "CSV of it: pandas.read_parquet(FILE).to_csv(\"log.csv\")");
  }
  if (first_bytes.starts_with("\x89HDF")) {
    throw LogError(
        "is an HDF5 file, which gputape does not read; use the tape that it came from, or save "
        "its datasets as CSV with the columns timestamp, index, utilization.gpu and so on");
  }
}

void refuse_if_json(std::string_view first_line) {
  const std::string_view text = trim(first_line);
  if (text == "[" || opens_json_array(text)) refuse_json_array();
  if (!text.starts_with('{') && !text.starts_with("[{")) return;
  throw LogError(
      "is JSON, but not one object of readings a line; use the tape that it came from, or its "
      "export as .jsonl or .csv");
}

void refuse_if_of_other_tool(std::span<const std::string_view> lines) {
  std::string buffer;
  for (std::string_view line : lines) {
    line = trim(without_colours(line, buffer));
    take_timestamp_prefix(line);
    if (is_gpustat_row(line)) {
      throw LogError(
          fmt::format("is gpustat's display, which gputape cannot import; {}", kHowToLog));
    }
    if (contains(line, "GR3D_FREQ") || (contains(line, "RAM ") && contains(line, "(lfb "))) {
      throw LogError(
          "is tegrastats' output, which gputape cannot import; write its figures as CSV under a "
          "header such as timestamp,gpu_util_pct,gpu_temp_c,power_mw, with GR3D_FREQ as the "
          "utilization");
    }
    if (contains(line, "NVSMI LOG")) {
      throw LogError(fmt::format("is the report of nvidia-smi -q, which gputape cannot import; {}",
                                 kHowToLog));
    }
    if (const size_t title = line.find("| NVIDIA-SMI "); title != std::string_view::npos) {
      throw LogError(fmt::format(
          "has {} before nvidia-smi's table; remove such text from every line, and keep each "
          "host's tables in a log of their own",
          excerpt(line.substr(0, title))));
    }
  }
}

void refuse_headerless(std::span<const std::string_view> lines,
                       std::optional<size_t> stated_columns) {
  if (lines.empty()) throw LogError(fmt::format("is empty; {}", kHowToLog));
  if (is_binary(lines)) {
    throw LogError("is neither a tape nor a text log; give a .tape file or nvidia-smi's CSV");
  }
  const auto first = [&](auto matches) -> std::optional<std::string_view> {
    const auto found = std::find_if(lines.begin(), lines.end(), matches);
    return found == lines.end() ? std::nullopt : std::optional(*found);
  };
  refuse_if_json(lines.front());
  if (const auto row = first(is_dmon_row)) {
    throw LogError(
        fmt::format("has rows like nvidia-smi dmon's, such as {}, but no header; name each of "
                    "their columns, as in "
                    "--columns gpu,pwr,gtemp,mtemp,sm,mem,enc,dec,jpg,ofa,mclk,pclk",
                    excerpt(*row)));
  }
  if (const auto row = first(is_csv_row); row && stated_columns) {
    throw LogError(
        fmt::format("has rows of {}, such as {}, which do not fit the {} of --columns; name each "
                    "column, in order",
                    counted(guessed_cells(*row).size(), "cell"), excerpt(*row),
                    counted(*stated_columns, "name")));
  } else if (row) {
    throw LogError(fmt::format(
        "has rows such as {} but no header with nvidia-smi's field names; give the fields of "
        "--query-gpu in their order, as in --columns timestamp,utilization.gpu,memory.used",
        excerpt(*row)));
  }
  if (const auto sentence = first(is_error_sentence)) {
    throw LogError("holds no readings, only an error: " + excerpt(*sentence, 300));
  }
  throw LogError(fmt::format("is not a log of nvidia-smi or dcgmi: it begins with {}; {}",
                             excerpt(lines.front()), kHowToLog));
}

}  // namespace gputape::importers
