#pragma once

// The files of web/, which cmake/Web.cmake embeds.

#include <string_view>

namespace gputape::views {

extern const std::string_view kPageScript;
extern const std::string_view kWidgetScript;
extern const std::string_view kChartStyle;
extern const std::string_view kPageStyle;

}  // namespace gputape::views
