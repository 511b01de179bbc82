-- One step of one machine, a *member*: record what it has done, renew its lease, and lend it more.
--
-- States. A request is queued, lent to one member, failed, or done and deleted. A digest is new,
-- claimed by one member for a request that cannot be stored, or seen. A member lives until it
-- leaves or its lease runs out. It is then dismissed: its loans are queued and its claims dropped.
-- Invariants.
-- * Output counts only from the holder of the loan or claim, and is stored with its marks or its
--   end. So whoever repeats a request can skip what it has already given.
-- * A member's steps are numbered, and each is applied once: a repeat gets the stored answer.
-- * `queued` counts the queues and `later`, `lent` the loans, and `keys` names each key that matters.
-- * A suspect, a request that was in two deaths, runs alone. It keeps its place in its queue, and
--   if a busy member draws it, it is reserved: that member gets no more until it is idle.
-- What may go wrong.
-- * A gap in the numbers means that the member was dismissed, or that the server has lost writes.
--   The answer is `lost`, the deaths that it was blamed for are taken back, and it enrols anew.
-- * After an outage every lease has run out. Members get time to return, and no page is blamed.
-- * A key is evicted. The step that touches it stops, and so do all later ones.
-- * Redis runs a script alone but rolls nothing back, so any other refusal must come first.
--
-- It follows keys.lua, rights.lua and loans.lua. `tail` is the step's JSON from `offset` on, after
-- what upload.lua has taken. An answer longer than `room` is left for download.lua.
local job_id, me, number, offset, tail, room, was_away = unpack(ARGV, 2)
local LANE = 1e14  -- Ids sort as text: the lane first, then the order of arrival or its reverse.
local GRACE = 3000
local REPLY_KEEPS = 60000
local MOST_DUE = 1000

try_writing()
check_rights()
local id_now, lost_key, has_pins, stepped_at, has_later =
  unpack(plain('HMGET', 'job', 'id', 'lost', 'has_pins', 'stepped_at', 'has_later'))
if id_now ~= job_id then
  return '{"deleted": true}'
end
if lost_key or plain('EXISTS', 'keys') == 0 then
  lose(lost_key or 'keys')
end

local function fit(text)
  return #text > tonumber(room) and cjson.encode({length = #text}) or text
end

local last = plain('HMGET', 'member:' .. me, 'step', 'answer', 'orders')
if last[1] == number then
  return fit(last[2])
end
if offset ~= '0' then
  local key = 'upload:' .. me .. ':' .. number
  local head = plain('GET', key) or ''
  if #head ~= tonumber(offset) then
    return cjson.encode({uploaded = #head})
  end
  plain('DEL', key)
  tail = head .. tail
end
local step = cjson.decode(tail)
local answer = {
  loans = {}, duplicates = {}, turns = {}, news = {}, claims = {}, suspects = {}, set_aside = {},
  wait = 1000,
}

local function holds(id)
  if id == '' then
    return true
  elseif id == 'start' then
    return plain('HGET', 'job', 'start') == me
  elseif string.sub(id, 1, 4) == 'pin:' then
    return lookup('claims', string.sub(id, 5)) == me
  end
  return call('SISMEMBER', 'loans:' .. me, id) == 1
end

local function announce(name, value)
  call('HSET', 'news', name, value)
  call('ZADD', 'news:order', count('news', 1), name)
end

-- The lease.

answer.lost = (tonumber(last[1]) or 0) ~= step.number - 1
local is_leaving = answer.lost or step.leave
if answer.lost then
  dismiss(me)
  pardon(me)
else
  call('ZADD', 'members', now + step.lease, me)
end
if now - (tonumber(stepped_at) or now) > GRACE then
  plain('HSET', 'job', 'patient_until', now + math.min(GRACE, step.lease))
end
if was_away == '1' then
  plain('HSET', 'job', 'blameless_until', now + step.lease)
end
plain('HSET', 'job', 'stepped_at', now)
local expired = call('ZRANGEBYSCORE', 'members', '-inf', now, 'WITHSCORES')
if #expired > 0 and now >= (tonumber(plain('HGET', 'job', 'patient_until')) or 0) then
  local blameless_until = tonumber(plain('HGET', 'job', 'blameless_until')) or 0
  for index = 1, #expired, 2 do
    dismiss(expired[index], tonumber(expired[index + 1]) >= blameless_until, answer.set_aside)
  end
end

-- What the machine has done. Without its loan, only what the duplicate filter guards is taken.

for name, terms in pairs(step.terms) do
  local h = host(name)
  h.concurrency = terms[1]
  h.delay = terms[2]
  h.min_delay = math.max(h.min_delay, terms[3])
end

for index, new in ipairs(step.added) do
  local is_wanted = #new.seen == 0 and (not new.origin or holds(new.origin))
  local pin_marks = ''
  for _, digest in ipairs(new.seen) do
    if not (has_pins and lookup('claims', digest)) and call('SADD', 'seen', digest) == 1 then
      is_wanted = true
      if has_pins then
        pin_marks = pin_marks .. read_marks('pin:' .. digest)
        delete_marks('pin:' .. digest)
      end
    end
  end
  if is_wanted then
    local serial = count('serial', 1)
    local place = new.is_start and 2 * LANE + serial or step.fifo and LANE + serial or 2 * LANE - serial
    local id = string.format('%.0f', place)
    call('HSET', 'requests', id, new.priority .. ' ' .. new.host .. ' ' .. new.text)
    add_marks(id, (new.inherits and read_marks(new.origin) or '') .. pin_marks)
    if new.not_before and new.not_before > now then
      call('ZADD', 'later', new.not_before, id)
      count('queued', 1)
      plain('HSET', 'job', 'has_later', 1)  -- Until then, no step pays for a look at it.
      has_later = true
    else
      enqueue(id, new.priority, new.host)
    end
    plain('HDEL', 'job', 'finished')
  elseif #new.seen > 0 then
    table.insert(answer.duplicates, index - 1)
  end
end

for _, digest in ipairs(answer.lost and {} or step.seen) do
  call('SADD', 'seen', digest)
end
for index, digest in ipairs(step.claims or {}) do
  if answer.lost or lookup('claims', digest) or call('SISMEMBER', 'seen', digest) == 1 then
    answer.claims[index] = false
  else
    call('HSET', 'claims', digest, me)
    call('SADD', 'claims:' .. me, digest)
    plain('HSET', 'job', 'has_pins', 1)  -- Until then, no link pays for a look at the claims.
    answer.claims[index] = read_marks('pin:' .. digest)
  end
end
for id, marks in pairs(step.marks) do
  if holds(id) then
    add_marks(id, marks)
  end
end
for _, item in ipairs(step.items) do
  if holds(item[1]) then
    call('RPUSH', 'items', item[2])
  end
end
for _, digest in ipairs(step.claims_done or {}) do
  if holds('pin:' .. digest) then
    end_claim(me, digest)
    delete_marks('pin:' .. digest)
    call('SADD', 'seen', digest)
  end
end
for _, digest in ipairs(step.claims_dropped or {}) do
  if holds('pin:' .. digest) then
    drop_claim(me, digest)
  end
end
for _, id in ipairs(step.downloaded) do
  free_host(me, id)
end
for _, id in ipairs(step.done) do
  if holds(id) then
    end_loan(me, id)
    forget_deaths(id)
    call('HDEL', 'requests', id)
    delete_marks(id)
    count('done', 1)
  end
end
for id, reason in pairs(step.failed) do
  if holds(id) then
    end_loan(me, id)
    forget_deaths(id)
    call('HSET', 'failed', id, reason)
  end
end
if step.start_ended and holds('start') then
  plain('HSET', 'job', 'start', step.start_ended)
  if step.start_ended == 'done' then
    delete_marks('start')
  end
end
for name, more in pairs(step.counts) do
  answer[name] = count(name, more)
end

-- Orders of `minicrawl ctl`, and the replies to earlier ones.

for id, reply in pairs(step.replies or {}) do
  plain('SET', 'reply:' .. id, reply, 'PX', REPLY_KEEPS)
end
if last[3] and not is_leaving then
  answer.orders = last[3]
  plain('HDEL', 'member:' .. me, 'orders')
end

-- Requests whose time has come.

if has_later then
  for _, id in ipairs(call('ZRANGEBYSCORE', 'later', '-inf', now, 'LIMIT', 0, MOST_DUE)) do
    call('ZREM', 'later', id)
    count('queued', -1)
    enqueue(id, read_row(id))
  end
  local next_due = call('ZRANGE', 'later', 0, 0, 'WITHSCORES')[2]
  if next_due then
    answer.wait = math.min(answer.wait, math.max(next_due - now, 0))
  end
end

-- Politeness and cookies. A turn is the sole right to start a transfer to a host with a delay.

for name, milliseconds in pairs(step.sleeps) do
  local h = host(name)
  h.ready_at = math.max(h.ready_at, now + 1 + milliseconds)
  if h.turn ~= me then
    announce('sleep ' .. name, h.ready_at)
  end
end
for _, name in ipairs(step.turns_ended) do
  if host(name).turn == me then
    host(name).turn = nil
  end
end
for _, name in ipairs(is_leaving and {} or step.turns_wanted) do
  local h = host(name)
  if h.turn and h.turn ~= me and call('ZSCORE', 'members', h.turn) then
    answer.wait = math.min(answer.wait, 50)
  elseif h.ready_at > now then
    answer.wait = math.min(answer.wait, h.ready_at - now)
  else
    h.turn = me
    table.insert(answer.turns, name)
  end
end
for name, value in pairs(step.facts) do
  announce(name, value)
end
if not is_leaving then
  for _, name in ipairs(call('ZRANGEBYSCORE', 'news:order', '(' .. step.news, '+inf')) do
    table.insert(answer.news, {name, call('HGET', 'news', name)})
  end
end

-- Lending. A machine gives way to a hungry one that has less to do.

local function hand_over(id)
  local _, name, text = read_row(id)
  table.insert(answer.loans, {id, text, read_marks(id), host(name).min_delay})
end

if step.leave then
  dismiss(me)
end
local wanted = is_leaving and 0 or step.wanted
local alone = lookup('alone', me)
if alone and not holds(alone) then
  call('HDEL', 'alone', me)
  alone = false
end
if wanted == 0 then  -- It may be paused for long.
  cancel_reservation(me)
elseif may_exist('reserved') and call('SCARD', 'loans:' .. me) == 0 then
  local busy, id = unpack(call('HGETALL', 'reserved'), 1, 2)
  if busy then  -- An idle member need not wait for a busy one.
    local _, name = read_row(id)
    free_host(busy, id)
    call('SREM', 'loans:' .. busy, id)
    call('HDEL', 'reserved', busy)
    begin_loan(me, id, name)
    call('HSET', 'reserved', me, id)
  end
end
local reserved = lookup('reserved', me)

for _, name in ipairs(call('ZRANGEBYSCORE', 'sleeping', '-inf', now)) do
  host(name)
end
save_hosts()
plain('ZREM', 'hungry', me)
local fetching = call('HLEN', 'fetching:' .. me)
local fair_share = tonumber(plain('ZRANGE', 'hungry', 0, 0, 'WITHSCORES')[2]) or math.huge
local drawn = 0
while drawn < wanted and fetching + drawn <= fair_share and not (alone or reserved) do
  local name = call('ZRANGE', 'ready', 0, 0)[1]
  if not name then
    break
  end
  local id = call('ZPOPMIN', 'queue:' .. name)[1] or lose('queue:' .. name)
  begin_loan(me, id, name)
  host(name).lend_at = now + math.floor(host(name).delay * 500)
  if is_suspect(id) then
    reserved = id
    call('HSET', 'reserved', me, id)
  else
    hand_over(id)
  end
  save_hosts()
  drawn = drawn + 1
end
if reserved and call('SCARD', 'loans:' .. me) == 1 then
  call('HDEL', 'reserved', me)
  call('HSET', 'alone', me, reserved)
  hand_over(reserved)
  if lookup('deaths:alone', reserved) then
    table.insert(answer.suspects, reserved)
  end
end
answer.queued = count('queued', 0 - drawn)
answer.lent = count('lent', drawn)
local takes_more = not (is_leaving or alone or reserved)
local is_hungry = takes_more and drawn < wanted

if step.can_start and takes_more and plain('HSETNX', 'job', 'start', me) == 1 then
  answer.start_marks = read_marks('start')
end
local start = plain('HGET', 'job', 'start')
answer.is_over = answer.queued + answer.lent == 0 and (start == 'done' or start == 'failed')
if is_leaving then  -- No later step may come to touch these.
  for _, key in ipairs({'items', 'seen', 'requests', 'failed', 'hosts', 'news', 'news:order'}) do
    guard(key)
  end
end
if answer.is_over and start == 'done' and step.leave == 'finished' then
  if plain('HSET', 'job', 'finished', 1) == 1 and plain('HGET', 'job', 'keeps_items') == '1' then
    plain('HSET', 'job', 'unjudged', 1)  -- The machine may die before it tells its verdict.
  end
end

local first_to_wake = is_hungry and call('ZRANGE', 'sleeping', 0, 0, 'WITHSCORES')[2]
if first_to_wake then
  answer.wait = math.min(answer.wait, first_to_wake - now)
end
if (answer.is_over or call('EXISTS', 'ready') == 1) and plain('DEL', 'hungry') == 1 then
  redis.pcall('PUBLISH', prefix .. 'wake', me)  -- A user may lack channels; the others also poll.
end
if is_hungry and not answer.is_over then
  plain('ZADD', 'hungry', fetching + drawn, me)
end

answer.now = now
answer.claims_dropped = has_pins and count('claims_dropped', 0) or 0
answer.news_count = count('news', 0)
answer.requests = count('serial', 0)
save_keys()
local text = cjson.encode(answer)
if is_leaving then
  return text
end
plain('HSET', 'member:' .. me, 'step', number, 'answer', text, 'about', step.about)
return fit(text)
