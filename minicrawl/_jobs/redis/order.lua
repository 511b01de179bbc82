-- Leave an order in a member's own key, which goes when the member does; or, with no text, take it
-- back. Gives 1 if that was done.
local member, id, text = unpack(ARGV, 2)
local key = 'member:' .. member
local orders = cjson.decode(plain('HGET', key, 'orders') or '{}')
if plain('EXISTS', key) == 0 or not (text or orders[id]) then
  return 0
end
orders[id] = text
if next(orders) then
  plain('HSET', key, 'orders', cjson.encode(orders))
else
  plain('HDEL', key, 'orders')
end
redis.pcall('PUBLISH', prefix .. 'wake', '')  -- Without channels, it steps within a second anyway.
return 1
