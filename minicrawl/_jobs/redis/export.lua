-- A part of the items, as lines. ARGV: the prefix, an item's index, an offset in it, and a size.
local index = tonumber(ARGV[2])
local offset = tonumber(ARGV[3])
local size = tonumber(ARGV[4])
local lines = {}
local length = 0
while length < offset + size do
  -- Each read is as long as all before it, so little is read in vain.
  local more = plain('LRANGE', 'items', index + #lines, index + 2 * #lines)
  if #more == 0 then
    break
  end
  for _, item in ipairs(more) do
    table.insert(lines, item .. '\n')
    length = length + #item + 1
  end
end
return string.sub(table.concat(lines), offset + 1, offset + size)
